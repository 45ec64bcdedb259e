#pragma once

#include <optional>

#include "shardwave/dataio/core/text.h"

namespace shardwave {

/// The whole number in an environment variable. Throws UsageError for anything else, or one below `least`.
std::optional<int> number_from_environment(const char* name, int least);

}  // namespace shardwave
