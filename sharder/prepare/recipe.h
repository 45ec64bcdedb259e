#pragma once

#include "shardwave/dataio/core/json_fwd.h"
#include "shardwave/sharder/prepare/prepare.h"

namespace shardwave {

/// The options that are set and on which the rows of the result depend.
Json recipe_of(PrepareOptions options);

}  // namespace shardwave
