#pragma once

#include <memory>
#include <optional>
#include <stop_token>

#include "shardwave/dataio/io/retrying_storage.h"
#include "shardwave/loaders/fetch/read_ahead.h"
#include "shardwave/loaders/fetch/timed_storage.h"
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
  Supply(const LoaderOptions& options, Activities& activities);

  const Storage& storage() const { return front_; }
  const NodeCache* cache() const { return cache_ ? &*cache_ : nullptr; }
  std::uint64_t source_bytes() const { return source_.bytes_read(); }

  /// Without a cache, reading ahead costs a copy, which pays only if reads have to wait.
  bool is_worth_fetching() const { return cache_ || source_.is_slow(); }
  /// The bytes stay at hand while the result lives. A fault is left for the read to meet in its turn.
  std::shared_ptr<void> fetch(const Announce& announce, const CacheUse& use,
                              const std::stop_token& stop) const noexcept;

 private:
  Activities& activities_;
  RetryingStorage retrying_;
  TimedStorage source_;
  VerifyingStorage verifying_;
  ReadAhead memory_;
  std::optional<NodeCache> cache_;
  TimedStorage front_;
};

}  // namespace shardwave
