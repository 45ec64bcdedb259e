#pragma once

#include <mutex>
#include <vector>

#include "shardwave/dataio/io/storage.h"

namespace shardwave {

/// Passes reads on, and notes the ranges that are read or announced by will_read().
class NotingStorage : public Storage {
 public:
  /// `origin` outlives this object. Without `notes_reads`, it opens a cell only to read it.
  explicit NotingStorage(const Storage& origin, bool notes_reads = true)
      : origin_(origin), notes_reads_(notes_reads) {}

  ByteSourcePtr open(const Cell& cell) const override;

  /// Not while others read.
  const std::vector<CellRange>& ranges() const { return ranges_; }

 private:
  class Source;

  const Storage& origin_;
  bool notes_reads_;
  mutable std::mutex mutex_;
  mutable std::vector<CellRange> ranges_;
};

}  // namespace shardwave
