#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "shardwave/dataio/io/storage.h"
#include "shardwave/loaders/fetch/buffer_pool.h"

namespace shardwave {

/// Keeps in memory what was fetched ahead, once it is verified.
class ReadAhead : public Storage {
 public:
  /// A fetch that would hold more does nothing, whatever was planned.
  static constexpr std::uint64_t kMostBytes = std::uint64_t{3} << 29U;

  /// It fetches from `origin`, and passes reads of other bytes to `behind`. Both outlive this object.
  ReadAhead(const Storage& origin, const Storage& behind) : origin_(origin), behind_(behind) {}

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
  const Storage& behind_;
  mutable std::atomic<std::uint64_t> held_bytes_ = 0;
  mutable std::mutex mutex_;
  mutable Stretches held_;
  mutable std::uint64_t longest_stretch_ = 0;
  /// The page faults of fresh memory would cost more than the reads. It is dropped whenever nothing is held.
  mutable std::optional<MixedBufferPool> buffers_;
};

}  // namespace shardwave
