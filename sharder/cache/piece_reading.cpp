#include "shardwave/sharder/cache/piece_reading.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <mutex>

#include "shardwave/dataio/core/per_process.h"
#include "shardwave/dataio/core/recent.h"
#include "shardwave/dataio/io/paths.h"

namespace shardwave {
namespace {

using Checksums = std::vector<std::uint64_t>;

/// Bytes of the file that holds `cell`, with no checksum of their own.
ByteSourcePtr open_range(const Storage& origin, const Cell& cell, std::uint64_t start, std::uint64_t end,
                         ReadPattern pattern = ReadPattern::kUnknown) {
  return origin.open({.file = cell.file,
                      .offset = start,
                      .size = end - start,
                      .stamp = cell.stamp,
                      .address = cell.address,
                      .pattern = pattern});
}

std::uint64_t piece_count_of(const Cell& cell) { return (cell.size + kPieceBytes - 1) / kPieceBytes; }

std::uint64_t checksum_offset(const Cell& cell, std::uint64_t piece) {
  return cell.offset + cell.size + (piece * sizeof(std::uint64_t));
}

Checksums read_checksums(const Storage& origin, const Cell& cell, std::uint64_t first, std::uint64_t end) {
  Checksums sums(end - first);
  open_range(origin, cell, checksum_offset(cell, first), checksum_offset(cell, end), ReadPattern::kExact)
      ->read(0, std::as_writable_bytes(std::span(sums)));
  return sums;
}

/// The checksums of the latest rows at URLs, so that later crops of a row cost one request each. For files
/// the page cache does that.
class KeptChecksums {
 public:
  /// Adds the bytes that it has to read to `read_bytes`.
  Checksums of(const Storage& origin, CellPieces pieces, std::uint64_t& read_bytes) {
    const Cell& cell = *pieces.front().cell;
    const std::uint64_t version = file_version_of(cell);
    Checksums sums;
    while (sums.size() < pieces.size()) {
      const std::uint64_t next = pieces[sums.size()].number;
      const std::uint64_t first = next / kInPart * kInPart;
      const std::uint64_t key = checksum(record_bytes(std::array{cell.offset, cell.size, first}), version);
      const std::shared_ptr<Part> part = parts_.get(key, [] { return std::make_shared<Part>(); });
      const std::scoped_lock lock(part->mutex);
      if (part->sums.empty()) {
        part->sums = read_checksums(origin, cell, first, std::min(first + kInPart, piece_count_of(cell)));
        read_bytes += part->sums.size() * sizeof(std::uint64_t);
      }
      const auto rest = std::span(part->sums).subspan(next - first);
      std::ranges::copy(rest.first(std::min(rest.size(), pieces.size() - sums.size())),
                        std::back_inserter(sums));
    }
    return sums;
  }

 private:
  /// For 64 MiB of a row.
  static constexpr std::uint64_t kInPart = 4096;
  struct Part {
    std::mutex mutex;
    Checksums sums;
  };

  Recent<Part> parts_{4096};
};

/// The bytes behind a run of pieces in one file, and the checksums of those pieces.
class Fetched {
 public:
  Fetched(const Storage& origin, CellPieces run, const Allocate& allocate)
      : start_(run.front().offset_in_file()) {
    const CellPiece& last = run.back();
    const Cell& cell = *last.cell;
    const bool reaches_end = last.number + 1 == piece_count_of(cell);
    end_ = reaches_end ? stored_end_of(cell) : last.offset_in_file() + last.size();
    if (!reaches_end && cell.has_piece_checksums()) {
      const CellPieces own(
          std::ranges::find(run, cell.offset, [](const CellPiece& piece) { return piece.cell->offset; }),
          run.end());
      first_far_ = own.front().number;
      if (is_url(cell.file)) {
        far_ = of_this_process<KeptChecksums>().of(origin, own, far_bytes_);
      } else {
        far_ = read_checksums(origin, cell, first_far_, last.number + 1);
        far_bytes_ = far_.size() * sizeof(std::uint64_t);
      }
    }
    memory_ = allocate(end_ - start_);
    // The short last piece of a long cell would pass for a tiny row, whose neighbours a store keeps in
    // memory.
    const ReadPattern pattern = run.front().number > 0 ? ReadPattern::kExact : cell.pattern;
    open_range(origin, cell, start_, end_, pattern)->read(0, {memory_.get(), end_ - start_});
  }

  std::uint64_t read_bytes() const { return end_ - start_ + far_bytes_; }

  Bytes verified(const CellPiece& piece) const {
    const Bytes bytes(memory_.get() + (piece.offset_in_file() - start_), piece.size());
    if (piece.cell->checksum) verify(*piece.cell, checksum(bytes) ^ stored_checksum(piece));
    return bytes;
  }

 private:
  std::uint64_t stored_checksum(const CellPiece& piece) const {
    if (!piece.cell->has_piece_checksums()) return 0;
    const std::uint64_t offset = checksum_offset(*piece.cell, piece.number);
    if (offset >= end_) return far_[piece.number - first_far_];
    std::uint64_t stored = 0;
    std::memcpy(&stored, memory_.get() + (offset - start_), sizeof stored);
    return stored;
  }

  std::uint64_t start_;
  std::uint64_t end_;
  std::shared_ptr<std::byte> memory_;
  /// Of the last cell's pieces, if the run ends before that cell does.
  Checksums far_;
  std::uint64_t first_far_ = 0;
  std::uint64_t far_bytes_ = 0;
};

bool follows_in_file(CellPieces run, const CellPiece& next) {
  // Reading over a tar's headers or a row's checksums is cheaper than a second request.
  constexpr std::uint64_t kLargestGap = 4096;
  const CellPiece& last = run.back();
  const Cell& cell = *last.cell;
  if (next.cell != last.cell && (next.cell->file != cell.file || next.cell->stamp != cell.stamp))
    return false;
  if (next.cell->offset == cell.offset && next.cell->size == cell.size) return next.number == last.number + 1;
  const std::uint64_t end = stored_end_of(cell);
  return last.offset() + last.size() == cell.size && next.offset_in_file() >= end &&
         next.offset_in_file() - end <= kLargestGap;
}

}  // namespace

std::uint64_t stored_end_of(const Cell& cell) {
  return checksum_offset(cell, cell.has_piece_checksums() ? piece_count_of(cell) : 0);
}

std::uint64_t read_pieces(const Storage& origin, CellPieces pieces, const TakePiece& take,
                          const Allocate& allocate) {
  std::uint64_t bytes = 0;
  for_each_run(pieces, follows_in_file, [&](CellPieces run) {
    const Fetched fetched(origin, run, allocate);
    bytes += fetched.read_bytes();
    for (const CellPiece& piece : run) take(piece, fetched.verified(piece));
  });
  return bytes;
}

void read_pieces_into(const Storage& origin, CellPieces pieces, std::span<std::byte> out) {
  const CellPiece& first = pieces.front();
  const Cell& cell = *first.cell;
  // A second request for the checksums would cost more than a copy.
  if (is_url(cell.file)) {
    read_pieces(origin, pieces, copying_into(pieces, out));
    return;
  }
  const ByteSourcePtr stored = open_range(origin, cell, cell.offset, stored_end_of(cell));
  stored->read(first.offset(), out);
  Checksums sums(pieces.size());
  if (cell.has_piece_checksums())
    stored->read(checksum_offset(cell, first.number) - cell.offset, std::as_writable_bytes(std::span(sums)));
  for (std::size_t i = 0; i < pieces.size(); ++i)
    verify(cell, checksum(Bytes(out).subspan(i * kPieceBytes, pieces[i].size())) ^ sums[i]);
}

}  // namespace shardwave
