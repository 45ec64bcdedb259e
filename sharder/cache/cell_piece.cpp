#include "shardwave/sharder/cache/cell_piece.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "shardwave/dataio/core/array.h"
#include "shardwave/dataio/io/cell_source.h"

namespace shardwave {
namespace {

class CellInPieces : public CellSource {
 public:
  CellInPieces(const Cell& opened, ReadWholePieces read) : CellSource(opened), read_(std::move(read)) {}

  std::uint64_t read_unit() const override { return kPieceBytes; }

 private:
  void read_within(std::uint64_t offset, std::span<std::byte> out) const override {
    std::vector<CellPiece> pieces;
    add_pieces(pieces, cell(), offset, out.size());
    const std::uint64_t start = pieces.front().offset();
    const std::uint64_t size = pieces.back().offset() + pieces.back().size() - start;
    if (size == out.size()) {
      read_(pieces, out);
      return;
    }
    const std::shared_ptr<std::byte> whole = allocate_bytes(size);
    read_(pieces, {whole.get(), size});
    std::memcpy(out.data(), whole.get() + (offset - start), out.size());
  }

  ReadWholePieces read_;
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
  if (pieces.empty()) pieces.reserve((size / kPieceBytes) + 2);
  for (std::uint64_t number = offset / kPieceBytes; number * kPieceBytes < offset + size; ++number)
    pieces.push_back({&cell, number});
}

std::vector<CellPiece> pieces_of(const std::vector<CellRange>& ranges) {
  std::vector<CellPiece> pieces;
  for (const CellRange& range : ranges) add_pieces(pieces, range.cell, range.offset, range.size);
  const auto place = [](const CellPiece& piece) {
    return std::pair(piece.cell->address.column, piece.position());
  };
  // The thousands of pieces of a long row mostly come in order.
  if (std::ranges::adjacent_find(pieces, std::ranges::greater_equal(), place) != pieces.end()) {
    std::ranges::sort(pieces, {}, place);
    pieces.erase(std::ranges::unique(pieces, {}, place).begin(), pieces.end());
  }
  return pieces;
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

TakePiece copying_into(CellPieces pieces, std::span<std::byte> out) {
  return [start = pieces.front().offset(), out](const CellPiece& piece, Bytes bytes) {
    std::memcpy(&out[piece.offset() - start], bytes.data(), bytes.size());
  };
}

ByteSourcePtr open_in_pieces(const Cell& cell, ReadWholePieces read) {
  return std::make_shared<CellInPieces>(cell, std::move(read));
}

}  // namespace shardwave
