#pragma once

#include "shardwave/dataio/io/storage.h"

namespace shardwave {

/// Also verifies a read of part of a cell, at the price of reading whole pieces.
class VerifyingStorage : public Storage {
 public:
  /// `origin` outlives this object.
  explicit VerifyingStorage(const Storage& origin) : origin_(origin) {}
  ByteSourcePtr open(const Cell& cell) const override;

 private:
  const Storage& origin_;
};

}  // namespace shardwave
