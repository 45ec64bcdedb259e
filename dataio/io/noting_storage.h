#pragma once

#include <mutex>
#include <vector>

#include "shardwave/dataio/io/storage.h"

namespace shardwave {

/// Passes reads on, and notes the ranges that are read or announced by will_read().
class NotingStorage : public Storage {
 public:
  /// `origin` outlives this object.
  explicit NotingStorage(const Storage& origin) : origin_(origin) {}

  ByteSourcePtr open(const Cell& cell) const override;

  /// Not while others read.
  const std::vector<CellRange>& ranges() const { return ranges_; }

 private:
  class Source;

  const Storage& origin_;
  mutable std::mutex mutex_;
  mutable std::vector<CellRange> ranges_;
};

}  // namespace shardwave
