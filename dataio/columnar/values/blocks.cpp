#include "shardwave/dataio/columnar/values/blocks.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "shardwave/dataio/columnar/values/cursor.h"

namespace shardwave::columnar {

Range range_within(std::uint64_t offset, std::uint64_t length, std::uint64_t size) {
  require(offset <= size && length <= size - offset, "a part of it would lie beyond its end");
  return {offset, length};
}

Block Block::part(std::uint64_t offset, std::uint64_t size) const {
  return {owner, part_in(bytes, offset, size)};
}

std::pair<Block, std::span<char>> new_block(std::uint64_t size) {
  const std::shared_ptr<char> memory(static_cast<char*>(::operator new(size)),
                                     [](char* bytes) { ::operator delete(bytes); });
  return {{memory, {memory.get(), size}}, {memory.get(), size}};
}

Block read_block(const ByteSource& file, Range range) {
  range_within(range.offset, range.size, file.size());
  auto [block, room] = new_block(range.size);
  file.read(range.offset, std::as_writable_bytes(room));
  return block;
}

Block Window::view(Range range) {
  constexpr std::uint64_t kAheadBytes = 8U << 20U;
  require(range.offset >= whole_.offset, "its values are out of order");
  range_within(range.offset, range.size, whole_.end());
  const std::uint64_t held_end = held_from_ + held_.bytes.size();
  const bool starts_inside = range.offset >= held_from_ && range.offset <= held_end;
  if (!starts_inside || range.end() > held_end) {
    const std::string_view kept = starts_inside ? held_.bytes.substr(range.offset - held_from_) : "";
    range_within(whole_.offset, whole_.size, file_->size());
    auto [block, room] = new_block(std::min(range.size + kAheadBytes, whole_.end() - range.offset));
    std::ranges::copy(kept, room.begin());
    file_->read(range.offset + kept.size(), std::as_writable_bytes(room.subspan(kept.size())));
    held_ = std::move(block);
    held_from_ = range.offset;
  }
  return held_.part(range.offset - held_from_, range.size);
}

HeldRanges::HeldRanges(ByteSourcePtr file, std::uint64_t tail_bytes) : file_(std::move(file)) {
  const std::uint64_t kept = std::min(tail_bytes, file_->size());
  held_.push_back({file_->size() - kept, read_block(*file_, {file_->size() - kept, kept})});
}

void HeldRanges::hold(std::vector<Range> ranges) {
  // Less than a request costs, even on a local disk.
  constexpr std::uint64_t kGapBytes = 1U << 15U;
  held_.resize(1);
  std::erase_if(ranges,
                [&](const Range& range) { return range.size == 0 || range.offset >= held_[0].offset; });
  std::ranges::sort(ranges, {}, &Range::offset);
  std::vector<Range> joined;
  for (const Range& range : ranges) {
    if (joined.empty() || range.offset > joined.back().end() + kGapBytes) {
      joined.push_back(range);
    } else {
      joined.back().size = std::max(joined.back().end(), range.end()) - joined.back().offset;
    }
  }
  for (const Range& range : joined) held_.push_back({range.offset, read_block(*file_, range)});
}

void HeldRanges::read_within(std::uint64_t offset, std::span<std::byte> out) const {
  for (const auto& [start, block] : held_) {
    if (offset < start || offset + out.size() > start + block.bytes.size()) continue;
    std::memcpy(out.data(), &block.bytes[offset - start], out.size());
    return;
  }
  file_->read(offset, out);
}

}  // namespace shardwave::columnar
