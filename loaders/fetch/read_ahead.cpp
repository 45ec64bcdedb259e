#include "shardwave/loaders/fetch/read_ahead.h"

#include <algorithm>
#include <cstring>
#include <tuple>

#include "shardwave/dataio/io/cell_source.h"
#include "shardwave/sharder/cache/piece_reading.h"

namespace shardwave {
namespace {

/// Bytes that were read without a checksum must not serve a cell that has one.
std::uint64_t file_key_of(const Cell& cell) { return file_version_of(cell) + (cell.checksum ? 1 : 0); }

/// Whether no other cell's bytes, which would not have been verified, lie between the two.
bool comes_next(const CellPiece& piece, const CellPiece& last) {
  const std::uint64_t start = piece.offset_in_file();
  return !piece.cell->checksum || start == last.offset_in_file() + last.size() ||
         start == stored_end_of(*last.cell);
}

/// In the order of their files, with those that overlap as one.
std::vector<Cell> merged(std::vector<Cell> cells) {
  std::ranges::sort(cells, {}, [](const Cell& cell) { return std::tie(cell.file, cell.offset); });
  std::vector<Cell> result;
  for (Cell& cell : cells) {
    Cell* last = result.empty() ? nullptr : &result.back();
    if (last != nullptr && last->file == cell.file && last->stamp == cell.stamp &&
        cell.offset <= last->offset + last->size) {
      last->size = std::max(last->size, cell.offset + cell.size - last->offset);
    } else {
      result.push_back(std::move(cell));
    }
  }
  return result;
}

}  // namespace

class ReadAhead::Source : public CellSource {
 public:
  Source(const ReadAhead& storage, const Cell& opened) : CellSource(opened), storage_(storage) {}

 private:
  void read_within(std::uint64_t offset, std::span<std::byte> out) const override {
    if (const auto bytes = storage_.find({file_key_, cell().offset + offset}, out.size())) {
      std::memcpy(out.data(), bytes.get(), out.size());
    } else {
      storage_.behind_.open(cell())->read(offset, out);
    }
  }

  const ReadAhead& storage_;
  std::uint64_t file_key_ = file_key_of(cell());
};

/// What one fetch has brought.
class ReadAhead::Hold {
 public:
  explicit Hold(const ReadAhead& storage) : storage_(storage) {}
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;

  ~Hold() {
    const std::scoped_lock lock(storage_.mutex_);
    for (const Stretches::iterator& entry : entries_) storage_.held_.erase(entry);
    storage_.held_bytes_ -= bytes_;
    if (storage_.held_bytes_ > 0) return;
    storage_.buffers_.reset();
    storage_.longest_stretch_ = 0;
  }

  void fill(CellPieces pieces) {
    std::vector<std::pair<Start, Stretch>> stretches;
    std::shared_ptr<std::byte> buffer;
    // Of the piece before, if that lies in the same buffer.
    const CellPiece* last = nullptr;
    const auto allocate = [&](std::size_t size) {
      bytes_ += size;
      storage_.held_bytes_ += size;
      last = nullptr;
      return buffer = storage_.take_buffer(size);
    };
    const auto take = [&](const CellPiece& piece, Bytes bytes) {
      if (last == nullptr || !comes_next(piece, *last))
        stretches.push_back(
            {{file_key_of(*piece.cell), piece.offset_in_file()}, {.bytes = {buffer, bytes.data()}}});
      auto& [start, stretch] = stretches.back();
      stretch.size = piece.offset_in_file() + bytes.size() - start.second;
      last = &piece;
    };
    read_pieces(storage_.origin_, pieces, take, allocate);
    entries_.reserve(stretches.size());
    const std::scoped_lock lock(storage_.mutex_);
    for (auto& [start, stretch] : stretches) {
      storage_.longest_stretch_ = std::max(storage_.longest_stretch_, stretch.size);
      entries_.push_back(storage_.held_.emplace(start, std::move(stretch)));
    }
  }

 private:
  const ReadAhead& storage_;
  std::vector<Stretches::iterator> entries_;
  std::uint64_t bytes_ = 0;
};

std::shared_ptr<std::byte> ReadAhead::take_buffer(std::uint64_t size) const {
  constexpr std::size_t kIdleBytes = 1U << 28U;
  const std::scoped_lock lock(mutex_);
  if (!buffers_) buffers_.emplace(kIdleBytes);
  return buffers_->take(size);
}

std::shared_ptr<const std::byte> ReadAhead::find(Start start, std::uint64_t size) const {
  const std::scoped_lock lock(mutex_);
  for (auto entry = std::make_reverse_iterator(held_.upper_bound(start)); entry != held_.rend(); ++entry) {
    const auto& [own, stretch] = *entry;
    const std::uint64_t skipped = start.second - own.second;
    if (own.first != start.first || skipped + size > longest_stretch_) break;
    if (skipped + size <= stretch.size) return {stretch.bytes, stretch.bytes.get() + skipped};
  }
  return nullptr;
}

ByteSourcePtr ReadAhead::open(const Cell& cell) const {
  return held_bytes_ == 0 ? behind_.open(cell) : std::make_shared<Source>(*this, cell);
}

std::shared_ptr<void> ReadAhead::fetch(std::vector<CellRange> ranges) const {
  std::uint64_t bytes = held_bytes_;
  for (const CellRange& range : ranges) bytes += range.size;
  if (bytes > kMostBytes) return nullptr;
  // Only a checksum calls for whole pieces.
  std::vector<CellRange> checked;
  std::vector<Cell> plain;
  for (CellRange& range : ranges) {
    if (range.cell.checksum) {
      checked.push_back(std::move(range));
    } else {
      range.cell.offset += range.offset;
      range.cell.size = range.size;
      plain.push_back(std::move(range.cell));
    }
  }
  plain = merged(std::move(plain));
  std::vector<CellPiece> pieces = pieces_of(checked);
  for (const Cell& cell : plain) add_pieces(pieces, cell, 0, cell.size);
  auto hold = std::make_shared<Hold>(*this);
  hold->fill(pieces);
  return hold;
}

}  // namespace shardwave
