#pragma once

#include <string>
#include <vector>

#include "shardwave/inspect/verify/finding.h"

namespace shardwave {

/// Each shard of a prepared dataset's split that is missing or has the wrong size, with the rows that it
/// holds. Opening the split would stop at the first. None for another kind of source.
std::vector<Finding> find_lost_shards(const std::string& source, const std::string& split);

}  // namespace shardwave
