#include "shardwave/loaders/fetch/checked_cache.h"

#include "shardwave/sharder/cache/cell_piece.h"

namespace shardwave {

ByteSourcePtr CheckedCache::open(const Cell& cell) const {
  if (cell.checksum || !cell.stamp) return cache_.open(cell);
  const std::uint64_t key = file_version_of(cell);
  std::unique_lock lock(mutex_);
  const bool is_checked = checked_.contains(key);
  lock.unlock();
  if (!is_checked) {
    // A store may leave the check of a whole file to its first read, but not that of an empty cell.
    Cell empty = cell;
    empty.size = 0;
    source_.open(empty);
    // About 40 MB. Forgetting costs only look-ups.
    constexpr std::size_t kMostFiles = 1U << 20U;
    const std::scoped_lock noting(mutex_);
    if (checked_.size() == kMostFiles) checked_.clear();
    checked_.insert(key);
  }
  return cache_.open(cell);
}

}  // namespace shardwave
