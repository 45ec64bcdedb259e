#pragma once

#include <string>
#include <vector>

#include "shardwave/sharder/prepare/source_split.h"
#include "shardwave/sharder/stage/stage_plan.h"

namespace shardwave {

/// A share as shards, with the same values as the source's. Any source can be staged so.
class PackedShare {
 public:
  /// Both outlive this object.
  PackedShare(const StageContext& context, const SplitShare& share);
  PackedShare(const PackedShare&) = delete;
  PackedShare& operator=(const PackedShare&) = delete;

  std::vector<std::string> names() const;
  std::uint64_t bytes() const { return bytes_; }
  /// Returns its section of dataset.json. `count_bytes` hears of the progress.
  Json write(FileSystem& fs, const std::function<void(std::uint64_t)>& count_bytes) const;

 private:
  const StageContext& context_;
  const SplitShare& share_;
  PrepareOptions options_;
  SourceSplit split_;
  std::uint64_t bytes_ = 0;
};

}  // namespace shardwave
