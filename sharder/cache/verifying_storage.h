#pragma once

#include "shardwave/sharder/cache/piece_reading.h"

namespace shardwave {

/// Also verifies a read of part of a cell, at the price of reading whole pieces.
class VerifyingStorage : public Storage {
 public:
  /// `origin` outlives this object.
  explicit VerifyingStorage(const Storage& origin) : origin_(origin) {}
  ByteSourcePtr open(const Cell& cell) const override {
    if (!cell.checksum) return origin_.open(cell);
    return open_in_pieces(cell, [&origin = origin_](CellPieces pieces, std::span<std::byte> out) {
      read_pieces_into(origin, pieces, out);
    });
  }

 private:
  const Storage& origin_;
};

}  // namespace shardwave
