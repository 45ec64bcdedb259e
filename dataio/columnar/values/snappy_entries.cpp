#include "shardwave/dataio/columnar/values/snappy_entries.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "shardwave/dataio/columnar/values/cursor.h"

namespace shardwave::columnar {
namespace {

constexpr std::uint64_t kSnappyBlockBytes = 1U << 16U;
/// The index keeps them for each row. Beyond this, the entry moves back to the start of its block.
constexpr std::uint64_t kMostBorrowedBytes = 1024;

struct SnappyElement {
  std::uint64_t size = 0;
  /// How far back a copy starts. 0 for a literal, whose bytes follow.
  std::uint64_t distance = 0;
};

inline SnappyElement take_element(Cursor& in) {
  const std::uint64_t tag = in.byte();
  const std::uint64_t upper = tag >> 2U;
  const auto two_bytes = [&] {
    const std::uint64_t low = in.byte();
    return low | (std::uint64_t{in.byte()} << 8U);
  };
  switch (tag & 3U) {
    case 0:
      return {1 + (upper < 60 ? upper : little_endian(in.take(upper - 59)))};
    case 1:
      return {4 + (upper & 7U), ((tag >> 5U) << 8U) | in.byte()};
    case 2:
      return {1 + upper, two_bytes()};
    default:
      return {1 + upper, little_endian(in.take(4))};
  }
}

}  // namespace

void SnappyEntry::decode(std::string_view stored_bytes, std::span<char> out) const {
  constexpr std::uint64_t kShortBytes = 16;
  Cursor in(stored_bytes);
  Cursor lent(borrowed);
  require(literal_bytes <= out.size(), "a value passes the end of its part");
  std::ranges::copy(in.take(literal_bytes), out.begin());
  for (std::uint64_t at = literal_bytes; at < out.size();) {
    const SnappyElement element = take_element(in);
    const std::uint64_t count = std::min(element.size, out.size() - at);
    // Most elements of PCM are short, and a copy of a fixed size is one instruction.
    const bool is_short = count <= kShortBytes && at + kShortBytes <= out.size();
    if (is_short && element.distance == 0 && in.rest().size() >= kShortBytes) {
      std::memcpy(&out[at], in.take(count).data(), kShortBytes);
    } else if (element.distance == 0 || element.distance > at) {
      std::memcpy(&out[at], (element.distance == 0 ? in : lent).take(count).data(), count);
    } else if (is_short && element.distance >= kShortBytes) {
      std::memcpy(&out[at], &out[at - element.distance], kShortBytes);
    } else if (element.distance >= count) {
      std::memcpy(&out[at], &out[at - element.distance], count);
    } else {
      for (std::uint64_t i = at; i < at + count; ++i) out[i] = out[i - element.distance];
    }
    at += count;
  }
}

SnappyEntries::SnappyEntries(std::string_view stream, std::string_view decoded)
    : stream_(stream), decoded_(decoded) {
  if (decoded.empty()) return;
  Cursor in(stream);
  in.varint();
  latest_.in = stream.size() - in.rest().size();
  for (std::uint64_t out = 0; out < decoded.size(); out += kSnappyBlockBytes)
    blocks_.push_back(element_with(blocks_.empty() ? latest_ : blocks_.back(), out));
}

SnappyEntries::Position SnappyEntries::element_with(Position from, std::uint64_t out) const {
  Cursor in(stream_.substr(from.in));
  while (true) {
    const SnappyElement element = take_element(in);
    if (from.out + element.size > out) return from;
    if (element.distance == 0) in.take(element.size);
    from = {stream_.size() - in.rest().size(), from.out + element.size};
  }
}

/// `at` is the element with the byte `origin`, which is not after the start of `wanted`.
std::optional<SnappyEntry> SnappyEntries::enter(Position at, std::uint64_t origin, Range wanted) const {
  Cursor in(stream_.substr(at.in));
  const auto position = [&] { return stream_.size() - in.rest().size(); };
  SnappyEntry entry{.stored = {at.in}, .size = wanted.size};
  if (Cursor ahead = in; take_element(ahead).distance == 0) {
    entry.literal_bytes = std::min(at.out + take_element(in).size, wanted.end()) - origin;
    in.take(origin - at.out);
    entry.stored.offset = position();
    in.take(entry.literal_bytes);
  } else {
    origin = at.out;
  }
  for (std::uint64_t out = origin + entry.literal_bytes; out < wanted.end();) {
    const SnappyElement element = take_element(in);
    const std::uint64_t count = std::min(element.size, wanted.end() - out);
    if (element.distance == 0) in.take(count);
    if (element.distance > out - origin) entry.borrowed += decoded_.substr(out, count);
    if (entry.borrowed.size() > kMostBorrowedBytes) return std::nullopt;
    out += count;
  }
  entry.skipped = wanted.offset - origin;
  entry.stored.size = position() - entry.stored.offset;
  return entry;
}

std::optional<std::vector<SnappyEntry>> SnappyEntries::find(Range wanted) {
  std::vector<SnappyEntry> entries;
  for (std::uint64_t start = wanted.offset; start < wanted.end(); start += entries.back().size) {
    const std::uint64_t block_start = start - (start % kSnappyBlockBytes);
    const Position block = blocks_.at(start / kSnappyBlockBytes);
    const Range part{start, std::min(wanted.end(), block_start + kSnappyBlockBytes) - start};
    latest_ = element_with(latest_.out >= block.out && latest_.out <= start ? latest_ : block, start);
    std::optional<SnappyEntry> entry = enter(latest_, start, part);
    if (!entry) entry = enter(block, block_start, part);
    if (!entry) return std::nullopt;
    entries.push_back(std::move(*entry));
  }
  return entries;
}

}  // namespace shardwave::columnar
