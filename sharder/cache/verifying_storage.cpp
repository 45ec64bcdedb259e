#include "shardwave/sharder/cache/verifying_storage.h"

#include <utility>

#include "shardwave/dataio/io/cell_source.h"
#include "shardwave/sharder/cache/cell_piece.h"

namespace shardwave {
namespace {

class VerifiedCell : public CellSource {
 public:
  VerifiedCell(const Storage& origin, Cell opened) : CellSource(std::move(opened)), origin_(origin) {}

 private:
  void read_within(std::uint64_t offset, std::span<std::byte> out) const override {
    std::vector<CellPiece> pieces;
    add_pieces(pieces, cell(), offset, out.size());
    read_pieces(origin_, pieces,
                [&](const CellPiece& piece, Bytes bytes) { piece.copy_overlap(bytes, offset, out); });
  }

  const Storage& origin_;
};

}  // namespace

ByteSourcePtr VerifyingStorage::open(const Cell& cell) const {
  return cell.checksum ? std::make_shared<VerifiedCell>(origin_, cell) : origin_.open(cell);
}

}  // namespace shardwave
