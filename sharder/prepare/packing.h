#pragma once

#include <cstdint>
#include <filesystem>
#include <unordered_set>
#include <vector>

#include "shardwave/sharder/job/job.h"
#include "shardwave/sharder/prepare/source_split.h"

namespace shardwave {

/// Writes the task's parts that are not finished into `folder`. Rows whose content is in `packed` are left
/// out. The record of each part holds "splits", "rejected", "clipped_samples", and of its source rows the
/// "keys" and, if duplicates are removed, the "contents".
void pack_parts(FileSystem& fs, PackJob& job, const std::vector<SourceSplit>& splits,
                const std::filesystem::path& folder, const std::unordered_set<std::uint64_t>& packed);

}  // namespace shardwave
