#pragma once

#include <memory>

#include "shardwave/dataio/core/array.h"
#include "shardwave/sharder/cache/cell_piece.h"

// Reading pieces from their source. Those that have a checksum are verified.
namespace shardwave {

using Allocate = std::function<std::shared_ptr<std::byte>(std::size_t bytes)>;

/// Reads the pieces, in one go where they lie close together, and hands each to `take`. Its bytes lie in the
/// latest memory from `allocate`, as they do in their file. Returns the bytes read.
std::uint64_t read_pieces(const Storage& origin, CellPieces pieces, const TakePiece& take,
                          const Allocate& allocate = allocate_bytes);

/// As ReadWholePieces.
void read_pieces_into(const Storage& origin, CellPieces pieces, std::span<std::byte> out);

/// The offset in its file at which a cell ends, with the checksums of its pieces.
std::uint64_t stored_end_of(const Cell& cell);

}  // namespace shardwave
