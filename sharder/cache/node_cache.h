#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>

#include "shardwave/dataio/core/progress.h"
#include "shardwave/dataio/core/recent.h"
#include "shardwave/dataio/io/storage.h"

namespace shardwave {

/// Keeps cells in a folder on the node's disk, for all ranks and jobs there. A cell is fetched whole when it
/// is first read, by one process while the others wait. Every read is checked, so a kill, a power cut or a
/// damaged disk costs only another fetch. Thread-safe.
class NodeCache : public Storage {
 public:
  /// `origin` outlives the cache. Throws IoError if the folder cannot be written.
  NodeCache(const std::filesystem::path& folder, const Storage& origin, Observer observer = {});

  ByteSourcePtr open(const Cell& cell) const override;

  /// What this object has copied from the origin.
  std::uint64_t fetched_bytes() const { return fetched_bytes_; }

 private:
  class CachedCell;

  std::filesystem::path folder_;
  const Storage& origin_;
  Observer observer_;
  mutable Recent<const File> segments_{128};
  mutable std::atomic<std::uint64_t> fetched_bytes_ = 0;
  /// Set when the disk refuses a write. What is missing then comes straight from the origin.
  mutable std::atomic<bool> is_full_ = false;
};

}  // namespace shardwave
