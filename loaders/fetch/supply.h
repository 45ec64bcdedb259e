#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <vector>

#include "shardwave/dataio/io/retrying_storage.h"
#include "shardwave/loaders/fetch/activities.h"
#include "shardwave/loaders/fetch/buffer_pool.h"
#include "shardwave/loaders/options/loader_options.h"
#include "shardwave/sharder/cache/node_cache.h"
#include "shardwave/sharder/cache/verifying_storage.h"

namespace shardwave {

/// Keeps in memory what was fetched ahead, for loaders without a cache. Other reads pass through.
class ReadAhead : public Storage {
 public:
  /// `origin` outlives this object.
  explicit ReadAhead(const Storage& origin) : origin_(origin) {}

  ByteSourcePtr open(const Cell& cell) const override;

  /// The bytes stay while the result lives, which must not outlive this object.
  std::shared_ptr<void> fetch(std::vector<CellRange> ranges) const;

 private:
  struct Stretch {
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
    std::shared_ptr<std::byte> bytes;
  };
  class Source;
  /// By the file and the offset of their cell.
  using Stretches = std::multimap<std::pair<std::string, std::uint64_t>, Stretch>;

  std::shared_ptr<std::byte> take_buffer(std::uint64_t size) const;

  const Storage& origin_;
  mutable std::mutex mutex_;
  mutable Stretches held_;
  /// By their size, a power of two. They are dropped whenever nothing is held.
  mutable std::map<std::uint64_t, BufferPool> pools_;
};

/// The way of a loader's bytes: from the source, with retries and checksums, through the node's cache or else
/// through memory. Thread-safe.
class Supply {
 public:
  /// Calls will_read() for the bytes that it wants.
  using Announce = std::function<void(const Storage&)>;

  /// `activities` and `options.storage` outlive this object.
  Supply(const LoaderOptions& options, Activities& activities);

  const Storage& storage() const { return front_; }
  const NodeCache* cache() const { return cache_ ? &*cache_ : nullptr; }
  /// How many should fetch.
  int threads() const { return threads_; }
  std::uint64_t source_bytes() const { return source_.bytes_read(); }

  /// Without a cache, reading ahead costs a copy, which pays only if reads have to wait.
  bool is_worth_fetching() const { return cache_ || source_.is_slow(); }
  /// The bytes stay at hand while the result lives. A fault is left for the read to meet in its turn.
  std::shared_ptr<void> fetch(const Announce& announce, const CacheUse& use,
                              const std::stop_token& stop) const noexcept;

 private:
  Activities& activities_;
  int threads_;
  RetryingStorage retrying_;
  TimedStorage source_;
  VerifyingStorage verifying_;
  ReadAhead memory_;
  std::optional<NodeCache> cache_;
  TimedStorage front_;
};

}  // namespace shardwave
