#pragma once

#include "shardwave/loaders/options/loader_options.h"

namespace shardwave {

/// The options with the ranks decided and the batch given over all ranks. Throws UsageError for values that
/// make no sense on any data, alone or together.
LoaderOptions checked(LoaderOptions options);

}  // namespace shardwave
