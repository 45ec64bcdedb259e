#pragma once

#include <vector>

#include "shardwave/sharder/job/plan.h"
#include "shardwave/sharder/prepare/merge.h"
#include "shardwave/sharder/prepare/source_split.h"

namespace shardwave {

/// Gives enough parts for tasks to share and for a kill to cost little, and few enough for the list of shards
/// that every rank reads at its start.
double usual_part_bytes(double total_bytes);

/// Decides which rows are packed, in which order and in which parts. Rows that are `packed` already are left
/// out, and one that is packed with other metas is refused. The notes hold the list "rejected" and the count
/// "filtered".
Plan make_plan(const std::vector<SourceSplit>& splits, const PackedRows& packed);

}  // namespace shardwave
