#pragma once

#include <cstdint>
#include <unordered_set>
#include <vector>

#include "shardwave/sharder/pack/plan.h"
#include "shardwave/sharder/prepare/source_split.h"

namespace shardwave {

/// Gives enough parts for tasks to share and for a kill to cost little, and few enough for the list of shards
/// that every rank reads at its start.
double usual_part_bytes(double total_bytes);

/// Decides which rows are packed, in which order and in which parts. Rows whose key is in `known` are left
/// out. The notes hold the list "rejected" and the count "filtered".
Plan make_plan(const std::vector<SourceSplit>& splits, const std::unordered_set<std::uint64_t>& known);

}  // namespace shardwave
