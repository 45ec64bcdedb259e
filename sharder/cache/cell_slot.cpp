#include "shardwave/sharder/cache/cell_slot.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>
#include <vector>

namespace shardwave {
namespace {

constexpr std::uint64_t kSegmentBytes = 1U << 30U;
constexpr std::uint64_t kPieceBytes = 1U << 16U;
constexpr std::uint64_t kHashBytes = sizeof(std::uint64_t);
constexpr std::uint64_t kPieceStride = kHashBytes + kPieceBytes;

std::uint64_t seed_of(const Cell& cell) {
  const FileStamp stamp = cell.stamp.value_or(FileStamp{});
  return checksum(record_bytes(std::array{cell.address.column, cell.address.cells_before, cell.size,
                                          cell.checksum.value_or(0), stamp.size,
                                          static_cast<std::uint64_t>(stamp.modified_ns)}));
}

}  // namespace

CellSlot::CellSlot(Cell cell) : cell_(std::move(cell)), seed_(seed_of(cell_)) {}

std::string CellSlot::segment_name() const {
  return fmt::format("{:016x}-{:05}.segment", cell_.address.column,
                     cell_.address.bytes_before / kSegmentBytes);
}

std::uint64_t CellSlot::piece_size(std::uint64_t piece) const {
  return std::min(kPieceBytes, cell_.size - (piece * kPieceBytes));
}

std::uint64_t CellSlot::position_of(std::uint64_t piece) const {
  // No more pieces come before this cell than one for each cell and one for each kPieceBytes.
  const std::uint64_t before = cell_.address.bytes_before % kSegmentBytes;
  return before + (kHashBytes * (cell_.address.cells_before + (before / kPieceBytes))) +
         (piece * kPieceStride);
}

std::uint64_t CellSlot::hash_of(std::uint64_t piece, Bytes bytes) const {
  return checksum(bytes, seed_ + piece);
}

bool CellSlot::read(const File& segment, std::uint64_t offset, std::span<std::byte> out) const {
  thread_local std::vector<std::byte> buffer(kPieceStride);
  while (!out.empty()) {
    const std::uint64_t piece = offset / kPieceBytes;
    const std::span<std::byte> stored = std::span(buffer).first(kHashBytes + piece_size(piece));
    if (segment.read_some(position_of(piece), stored) < stored.size()) return false;
    const Bytes bytes = stored.subspan(kHashBytes);
    if (!std::ranges::equal(stored.first(kHashBytes), record_bytes(hash_of(piece, bytes)))) return false;
    const std::size_t count = std::min(out.size(), bytes.size() - (offset % kPieceBytes));
    std::memcpy(out.data(), &bytes[offset % kPieceBytes], count);
    out = out.subspan(count);
    offset += count;
  }
  return true;
}

bool CellSlot::lock(const File& segment, std::chrono::milliseconds patience) const {
  return segment.lock(patience, position_of(0), 1);
}

void CellSlot::fill(const File& segment, const ByteSource& origin) const {
  constexpr std::uint64_t kPiecesAtOnce = 64;
  const std::uint64_t pieces = (cell_.size + kPieceBytes - 1) / kPieceBytes;
  std::vector<std::byte> buffer(std::min(cell_.size, kPiecesAtOnce * kPieceBytes));
  std::vector<std::uint64_t> hashes;
  RunningChecksum whole;
  for (std::uint64_t piece = 0; piece < pieces; ++piece) {
    const std::uint64_t start = piece % kPiecesAtOnce * kPieceBytes;
    if (start == 0) {
      origin.read(piece * kPieceBytes,
                  std::span(buffer).first(std::min(buffer.size(), cell_.size - (piece * kPieceBytes))));
    }
    const Bytes bytes = std::span(buffer).subspan(start, piece_size(piece));
    segment.write(position_of(piece) + kHashBytes, bytes);
    hashes.push_back(hash_of(piece, bytes));
    if (cell_.checksum) whole.add(bytes);
  }
  verify(cell_, whole.value());
  for (std::uint64_t piece = 0; piece < pieces; ++piece)
    segment.write(position_of(piece), record_bytes(hashes[piece]));
}

}  // namespace shardwave
