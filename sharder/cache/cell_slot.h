#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <string>

#include "shardwave/dataio/io/storage.h"

namespace shardwave {

/// A cell's place in a cache. Columns are cut into sparse segment files of about a gigabyte, in which each
/// cell has a fixed range, so that no table is needed. The range is a run of pieces, each a hash and then its
/// bytes. The hash also covers which cell and which version of it that is: a hole, a torn write and stale
/// data all fail it.
class CellSlot {
 public:
  explicit CellSlot(Cell cell);

  const Cell& cell() const { return cell_; }
  std::string segment_name() const;

  /// Whether `segment` holds that range of the cell, which is then in `out`.
  bool read(const File& segment, std::uint64_t offset, std::span<std::byte> out) const;

  /// The lock lasts until `segment` closes.
  [[nodiscard]] bool lock(const File& segment, std::chrono::milliseconds patience) const;

  /// Copies the whole cell from `origin`. None of it becomes readable unless it matches the cell's checksum.
  /// Throws what `origin` throws, and IoError with the segment's path if that cannot be written.
  void fill(const File& segment, const ByteSource& origin) const;

 private:
  std::uint64_t piece_size(std::uint64_t piece) const;
  std::uint64_t position_of(std::uint64_t piece) const;
  std::uint64_t hash_of(std::uint64_t piece, Bytes bytes) const;

  Cell cell_;
  std::uint64_t seed_;
};

}  // namespace shardwave
