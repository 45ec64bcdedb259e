#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>

#include "shardwave/sharder/cache/cache_folder.h"
#include "shardwave/sharder/cache/layout.h"

namespace shardwave {

/// A hash table in a file, from pages to slots. It may lose an entry or keep a wrong one, so its answers are
/// guesses. Only find() may be called without the table's lock.
class PageIndex {
 public:
  explicit PageIndex(const CacheFolder& folder);

  std::optional<std::uint64_t> find(const PageId& page) const;

  /// Learns what other processes have made of its size.
  void refresh();
  void grow_for(std::uint64_t slots);
  /// Empties it if it is larger than so many slots need, and says whether it did.
  bool clear_if_too_large_for(std::uint64_t slots);

  void insert(const PageId& page, std::uint64_t slot);
  void erase(const PageId& page);

 private:
  struct Entry {
    /// 0: none.
    std::uint64_t hash = 0;
    std::uint64_t slot = 0;
  };
  using Bucket = std::array<Entry, 16>;

  std::uint64_t offset_of(std::uint64_t hash) const;
  Bucket bucket_at(std::uint64_t offset) const;

  FileSystem& fs_;
  File file_;
  /// The largest power of two that the file holds.
  std::atomic<std::uint64_t> buckets_ = 1;
};

}  // namespace shardwave
