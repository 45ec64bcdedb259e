#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "shardwave/dataio/core/checksum.h"
#include "shardwave/dataio/io/storage.h"

namespace shardwave {

/// Differs between files, and between their versions.
inline std::uint64_t file_version_of(const Cell& cell) {
  return checksum(cell.file, checksum(record_bytes(cell.stamp.value_or(FileStamp{}))));
}

/// The unit in which a cell is fetched and verified. In a cache it is a hash and then its bytes. The hash
/// also covers which piece of which version of the cell that is: a hole, a torn write and stale data all fail
/// it.
struct CellPiece {
  static constexpr std::uint64_t kHashBytes = sizeof(std::uint64_t);

  const Cell* cell = nullptr;
  std::uint64_t number = 0;

  /// In its cell.
  std::uint64_t offset() const { return number * kPieceBytes; }
  std::uint64_t size() const;
  std::uint64_t offset_in_file() const { return cell->offset + offset(); }

  /// In its column's address space, where no other piece overlaps it.
  std::uint64_t position() const;
  std::uint64_t end_position() const { return position() + kHashBytes + size(); }
  std::uint64_t hash_of(Bytes bytes) const;
  /// Whether the memory from its position to its end is right.
  bool is_intact(Bytes stored) const;
};

using CellPieces = std::span<const CellPiece>;
using TakePiece = std::function<void(const CellPiece&, Bytes)>;

/// Adds the pieces that cover that range of `cell`, which outlives them.
void add_pieces(std::vector<CellPiece>& pieces, const Cell& cell, std::uint64_t offset, std::uint64_t size);

/// Those that cover the ranges, which outlive them: each once, and in the order of their positions.
std::vector<CellPiece> pieces_of(const std::vector<CellRange>& ranges);

/// Calls `visit` for each longest run in which `joins` holds for the run so far and the piece after it.
void for_each_run(CellPieces pieces, const std::function<bool(CellPieces, const CellPiece&)>& joins,
                  const std::function<void(CellPieces)>& visit);

/// Puts each of these pieces, which follow each other in one cell, in its place in `out`.
TakePiece copying_into(CellPieces pieces, std::span<std::byte> out);

/// Fills `out` with pieces that follow each other in one cell.
using ReadWholePieces = std::function<void(CellPieces, std::span<std::byte> out)>;
/// A cell whose reads are served by `read`.
ByteSourcePtr open_in_pieces(const Cell& cell, ReadWholePieces read);

}  // namespace shardwave
