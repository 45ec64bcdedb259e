#include "shardwave/sharder/verifying_storage.h"

#include <utility>

#include "shardwave/sharder/cache/cell_piece.h"

namespace shardwave {
namespace {

class VerifiedCell : public ByteSource {
 public:
  VerifiedCell(const Storage& origin, Cell cell) : origin_(origin), cell_(std::move(cell)) {}
  const std::string& name() const override { return cell_.file; }
  std::uint64_t size() const override { return cell_.size; }

 private:
  void read_within(std::uint64_t offset, std::span<std::byte> out) const override {
    std::vector<CellPiece> pieces;
    add_pieces(pieces, cell_, offset, out.size());
    read_pieces(origin_, pieces,
                [&](const CellPiece& piece, Bytes bytes) { piece.copy_overlap(bytes, offset, out); });
  }

  const Storage& origin_;
  Cell cell_;
};

}  // namespace

ByteSourcePtr VerifyingStorage::open(const Cell& cell) const {
  return cell.checksum ? std::make_shared<VerifiedCell>(origin_, cell) : origin_.open(cell);
}

}  // namespace shardwave
