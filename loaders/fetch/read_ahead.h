#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "shardwave/dataio/io/storage.h"
#include "shardwave/loaders/pipeline/buffer_pool.h"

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
  class Hold;
  /// By the file and the offset of their cell.
  using Stretches = std::multimap<std::pair<std::string, std::uint64_t>, Stretch>;

  std::shared_ptr<std::byte> take_buffer(std::uint64_t size) const;

  const Storage& origin_;
  mutable std::mutex mutex_;
  mutable Stretches held_;
  /// By their size, a power of two. They are dropped whenever nothing is held.
  mutable std::map<std::uint64_t, BufferPool> pools_;
};

}  // namespace shardwave
