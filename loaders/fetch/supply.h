#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "shardwave/dataio/io/retrying_storage.h"
#include "shardwave/loaders/fetch/activities.h"
#include "shardwave/loaders/fetch/byte_ration.h"
#include "shardwave/loaders/fetch/checked_cache.h"
#include "shardwave/loaders/fetch/read_ahead.h"
#include "shardwave/loaders/options/loader_options.h"
#include "shardwave/sharder/cache/node_cache.h"
#include "shardwave/sharder/cache/verifying_storage.h"

namespace shardwave {

/// The way of a loader's bytes: from the source, with retries and checksums, through the node's cache or else
/// through memory. Thread-safe.
class Supply {
 public:
  /// Calls will_read() for the bytes that it wants.
  using Announce = std::function<void(const Storage&)>;

  /// `activities` and `options.storage` outlive this object.
  Supply(const LoaderOptions& options, Activities& activities, bool has_files_to_scan);

  const Storage& storage() const { return front_; }
  const NodeCache* cache() const { return cache_ ? &*cache_ : nullptr; }
  std::uint64_t source_bytes() const { return source_.bytes_read(); }
  /// What has been fetched into memory.
  std::uint64_t held_bytes() const { return memory_.held_bytes(); }

  /// Whether bytes, or the scans that say where they lie, should be had ahead of their batch.
  bool is_worth_fetching() const { return is_worth_reading() || has_files_to_scan_ || is_slow_to_locate(); }
  bool is_worth_fetching_far() const {
    return cache_ || source_.slowness().is_proven() || locating_.is_proven();
  }
  /// Whether it takes long just to learn which bytes are wanted, as when files must first be scanned.
  bool is_slow_to_locate() const { return locating_.is_slow(); }

  /// Whether fetched bytes go into the cache, if there is one.
  enum class Keeping : std::uint8_t {
    kIfRoom,   ///< The others stay in memory.
    kIfCheap,  ///< As far as writing them takes little of the CPUs, too.
    kOrNothing,
  };

  /// The bytes stay at hand while the result lives. A fault is left for the read to meet in its turn. It
  /// calls `may_fetch` before it goes to the source, and ends if that says no. Around `tiny_crops`, a store
  /// is told to fetch nothing, however few bytes they have.
  std::shared_ptr<void> fetch(const Announce& announce, const CacheUse& use, Keeping keeping, bool tiny_crops,
                              const std::function<bool()>& may_fetch) const noexcept;

 private:
  /// Tells the source that the order, and not the place in a file, decides what is read next.
  class Scattered : public Storage {
   public:
    explicit Scattered(const Storage& origin) : origin_(origin) {}
    ByteSourcePtr open(const Cell& cell) const override;

   private:
    const Storage& origin_;
  };

  /// Without a cache, reading ahead costs a copy, which pays only if reads have to wait.
  bool is_worth_reading() const { return cache_ ? !is_cache_warm() : source_.slowness().is_slow(); }
  /// Whether it has had everything for so long that looking ahead is a waste. Any read of the source ends
  /// that.
  bool is_cache_warm() const;
  void count_fetch(bool fits) const;
  std::shared_ptr<void> fetch_into_cache(const std::vector<CellRange>& ranges, const CacheUse& use,
                                         Keeping keeping, const std::function<bool()>& may_fetch) const;

  Activities& activities_;
  bool has_files_to_scan_;
  Scattered scattered_;
  RetryingStorage retrying_;
  TimedStorage source_;
  VerifyingStorage verifying_;
  std::optional<NodeCache> cache_;
  std::optional<CheckedCache> checked_;
  ReadAhead memory_;
  mutable ByteRation ration_;
  TimedStorage front_;
  mutable Slowness locating_{64};
  /// The fetches in a row that found their bytes in the cache, and source_bytes() as they began.
  mutable std::atomic<std::uint64_t> hits_ = 0;
  mutable std::atomic<std::uint64_t> bytes_before_hits_ = 0;
};

}  // namespace shardwave
