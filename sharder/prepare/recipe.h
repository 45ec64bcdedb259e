#pragma once

#include "shardwave/dataio/core/json_fwd.h"
#include "shardwave/sharder/prepare/prepare.h"

namespace shardwave {

/// Throws UsageError for options that make no sense, whatever the source.
void check_options(const PrepareOptions& options);

/// The options that are set and on which the rows of the result depend.
Json recipe_of(const PrepareOptions& options);

}  // namespace shardwave
