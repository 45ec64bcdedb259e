#include "shardwave/sharder/cache/cell_piece.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <utility>

#include "shardwave/dataio/core/array.h"
#include "shardwave/dataio/io/cell_source.h"

namespace shardwave {
namespace {

std::uint64_t start_in_file(const CellPiece& piece) { return piece.cell->offset + piece.offset(); }

/// Bytes of the file that holds `cell`, with no checksum of their own.
Array read_range(const Storage& origin, const Cell& cell, std::uint64_t offset, std::uint64_t size) {
  Array bytes(DType::kUInt8, {static_cast<std::int64_t>(size)});
  origin
      .open({.file = cell.file, .offset = offset, .size = size, .stamp = cell.stamp, .address = cell.address})
      ->read(0, bytes.bytes());
  return bytes;
}

std::uint64_t checksum_offset(const CellPiece& piece) {
  return piece.cell->offset + piece.cell->size + (piece.number * sizeof(std::uint64_t));
}

/// The bytes behind a run of pieces in one file, and the checksums of those pieces.
class Fetched {
 public:
  Fetched(const Storage& origin, CellPieces run) : start_(start_in_file(run.front())) {
    const CellPiece& last = run.back();
    std::uint64_t end = start_in_file(last) + last.size();
    if (last.cell->has_piece_checksums()) {
      const std::uint64_t checksums_end = checksum_offset(last) + sizeof(std::uint64_t);
      if (last.offset() + last.size() == last.cell->size) {
        end = checksums_end;
      } else {
        far_start_ = checksum_offset(*std::ranges::find(run, last.cell, &CellPiece::cell));
        far_ = far_memory_.emplace(read_range(origin, *last.cell, far_start_, checksums_end - far_start_))
                   .bytes();
      }
    }
    near_ = near_memory_.emplace(read_range(origin, *last.cell, start_, end - start_)).bytes();
  }

  std::uint64_t size() const { return near_.size() + far_.size(); }

  Bytes verified(const CellPiece& piece) const {
    const Cell& cell = *piece.cell;
    const Bytes bytes = at(start_in_file(piece), piece.size());
    if (!cell.checksum) return bytes;
    std::uint64_t stored = 0;
    if (cell.has_piece_checksums())
      std::memcpy(&stored, at(checksum_offset(piece), sizeof stored).data(), sizeof stored);
    verify(cell, checksum(bytes) ^ stored);
    return bytes;
  }

 private:
  Bytes at(std::uint64_t offset, std::uint64_t size) const {
    return offset - start_ < near_.size() ? near_.subspan(offset - start_, size)
                                          : far_.subspan(offset - far_start_, size);
  }

  std::uint64_t start_;
  std::optional<Array> near_memory_;
  Bytes near_;
  std::uint64_t far_start_ = 0;
  std::optional<Array> far_memory_;
  Bytes far_;
};

bool follows_in_file(CellPieces run, const CellPiece& next) {
  // Reading over a tar's headers or a row's checksums is cheaper than a second request.
  constexpr std::uint64_t kLargestGap = 4096;
  const CellPiece& last = run.back();
  if (next.cell == last.cell) return next.number == last.number + 1;
  const Cell& cell = *last.cell;
  const std::uint64_t checksums = cell.has_piece_checksums() ? (last.number + 1) * sizeof(std::uint64_t) : 0;
  const std::uint64_t end = cell.offset + cell.size + checksums;
  return next.cell->file == cell.file && last.offset() + last.size() == cell.size &&
         start_in_file(next) >= end && start_in_file(next) - end <= kLargestGap;
}

class CellInPieces : public CellSource {
 public:
  CellInPieces(const Cell& opened, std::function<void(CellPieces, const TakePiece&)> read)
      : CellSource(opened), read_(std::move(read)) {}

 private:
  void read_within(std::uint64_t offset, std::span<std::byte> out) const override {
    std::vector<CellPiece> pieces;
    add_pieces(pieces, cell(), offset, out.size());
    read_(pieces, [&](const CellPiece& piece, Bytes bytes) {
      const std::uint64_t first = std::max(offset, piece.offset());
      const std::uint64_t end = std::min(offset + out.size(), piece.offset() + bytes.size());
      std::memcpy(&out[first - offset], &bytes[first - piece.offset()], end - first);
    });
  }

  std::function<void(CellPieces, const TakePiece&)> read_;
};

}  // namespace

std::uint64_t CellPiece::size() const { return std::min(kPieceBytes, cell->size - offset()); }

std::uint64_t CellPiece::position() const {
  // No more pieces come before its cell than one for each cell and one for each kPieceBytes.
  const CellAddress& address = cell->address;
  return address.bytes_before + offset() +
         (kHashBytes * (address.cells_before + (address.bytes_before / kPieceBytes) + number));
}

std::uint64_t CellPiece::hash_of(Bytes bytes) const {
  const FileStamp stamp = cell->stamp.value_or(FileStamp{});
  return checksum(bytes) ^
         checksum(record_bytes(std::array{cell->address.column, position(), cell->offset, cell->size,
                                          cell->checksum.value_or(0), stamp.size,
                                          static_cast<std::uint64_t>(stamp.modified_ns)}));
}

bool CellPiece::is_intact(Bytes stored) const {
  return std::ranges::equal(stored.first(kHashBytes), record_bytes(hash_of(stored.subspan(kHashBytes))));
}

void add_pieces(std::vector<CellPiece>& pieces, const Cell& cell, std::uint64_t offset, std::uint64_t size) {
  if (size == 0) return;
  for (std::uint64_t number = offset / kPieceBytes; number * kPieceBytes < offset + size; ++number)
    pieces.push_back({&cell, number});
}

void for_each_run(CellPieces pieces, const std::function<bool(CellPieces, const CellPiece&)>& joins,
                  const std::function<void(CellPieces)>& visit) {
  while (!pieces.empty()) {
    std::size_t count = 1;
    while (count < pieces.size() && joins(pieces.first(count), pieces[count])) ++count;
    visit(pieces.first(count));
    pieces = pieces.subspan(count);
  }
}

std::uint64_t read_pieces(const Storage& origin, CellPieces pieces, const TakePiece& take) {
  std::uint64_t bytes = 0;
  for_each_run(pieces, follows_in_file, [&](CellPieces run) {
    const Fetched fetched(origin, run);
    bytes += fetched.size();
    for (const CellPiece& piece : run) take(piece, fetched.verified(piece));
  });
  return bytes;
}

ByteSourcePtr open_in_pieces(const Cell& cell, std::function<void(CellPieces, const TakePiece&)> read) {
  return std::make_shared<CellInPieces>(cell, std::move(read));
}

}  // namespace shardwave
