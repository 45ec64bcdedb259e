#pragma once

#include <cstdint>
#include <mutex>
#include <unordered_set>

#include "shardwave/dataio/io/storage.h"

namespace shardwave {

/// Serves a file's bytes from a cache only once it has seen that the file is as it was indexed. A start
/// checks only a sample, and the cache would hide a file that was rewritten since. Bytes with a checksum need
/// no such look.
class CheckedCache : public Storage {
 public:
  /// Both outlive this object.
  CheckedCache(const Storage& cache, const Storage& source) : cache_(cache), source_(source) {}

  /// Throws what opening the cell in the source throws.
  ByteSourcePtr open(const Cell& cell) const override;

 private:
  const Storage& cache_;
  const Storage& source_;
  mutable std::mutex mutex_;
  /// Hashes of files and their stamps.
  mutable std::unordered_set<std::uint64_t> checked_;
};

}  // namespace shardwave
