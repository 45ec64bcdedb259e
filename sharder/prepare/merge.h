#pragma once

#include <cstdint>
#include <filesystem>
#include <unordered_set>
#include <vector>

#include "shardwave/sharder/job/job.h"
#include "shardwave/sharder/prepare/source_split.h"

namespace shardwave {

/// What a published dataset remembers of its rows, for appending.
struct PackedRows {
  std::unordered_set<std::uint64_t> keys;
  std::unordered_set<std::uint64_t> contents;
  std::unordered_set<std::uint64_t> media;
};

PackedRows read_packed_rows(const std::filesystem::path& out, const Json& published);

/// Whether a source in that very state has gone into it.
bool was_made_from(const std::filesystem::path& out, const Json& published, const std::string& version);

/// Throws UsageError unless the splits have the columns of the published ones.
void check_can_append(const Json& published, const std::vector<SourceSplit>& splits,
                      const std::filesystem::path& out);

/// The names of the files that merge() may write.
std::vector<std::string> merge_outputs(const PackJob& job, const std::vector<SourceSplit>& splits);

/// Writes the files that go with the finished parts, and returns the description of them and all earlier
/// ones.
Json merge(FileSystem& fs, const PackJob& job, const std::vector<SourceSplit>& splits, const Json& recipe,
           const Json& notes, const std::filesystem::path& out);

}  // namespace shardwave
