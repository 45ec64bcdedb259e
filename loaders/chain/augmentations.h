#pragma once

#include "shardwave/loaders/options/loader_options.h"

namespace shardwave {

/// The transforms that members such as `gain_db` ask for, in the order in which they apply.
std::vector<std::shared_ptr<const Transform>> augmentations_of(const LoaderOptions& options);

}  // namespace shardwave
