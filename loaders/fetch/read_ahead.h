#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "shardwave/loaders/fetch/buffer_pool.h"
#include "shardwave/sharder/cache/verifying_storage.h"

namespace shardwave {

/// Keeps in memory what was fetched ahead, for loaders without a cache. Other reads pass through. All are
/// verified.
class ReadAhead : public Storage {
 public:
  /// `origin` outlives this object.
  explicit ReadAhead(const Storage& origin) : origin_(origin), verifying_(origin) {}

  ByteSourcePtr open(const Cell& cell) const override;

  /// Ranges that are neighbours in their file take one read. The bytes stay while the result lives, which
  /// must not outlive this object.
  std::shared_ptr<void> fetch(std::vector<CellRange> ranges) const;

  /// With those that are on their way.
  std::uint64_t held_bytes() const { return held_bytes_; }

 private:
  /// Verified bytes of a file.
  struct Stretch {
    std::uint64_t size = 0;
    std::shared_ptr<const std::byte> bytes;
  };
  /// A hash of the file and its version, and an offset in it.
  using Start = std::pair<std::uint64_t, std::uint64_t>;
  using Stretches = std::multimap<Start, Stretch>;
  class Source;
  class Hold;

  std::shared_ptr<std::byte> take_buffer(std::uint64_t size) const;
  /// Null unless one stretch has them all.
  std::shared_ptr<const std::byte> find(Start start, std::uint64_t size) const;

  const Storage& origin_;
  VerifyingStorage verifying_;
  mutable std::atomic<std::uint64_t> held_bytes_ = 0;
  mutable std::mutex mutex_;
  mutable Stretches held_;
  mutable std::uint64_t longest_stretch_ = 0;
  /// By the size of their buffers. They are dropped whenever nothing is held.
  mutable std::map<std::uint64_t, BufferPool> pools_;
};

}  // namespace shardwave
