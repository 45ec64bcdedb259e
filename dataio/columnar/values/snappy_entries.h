#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/columnar/values/blocks.h"

// Snappy's stream is a row of literals, and of copies of earlier output. It can be decoded from any point,
// given the bytes of those copies that reach back past that point. Compressed audio has few of them, and the
// usual compressors make none across a multiple of 64 KiB.
namespace shardwave::columnar {

/// A stretch of a Snappy stream's output, and how to get it without the rest.
struct SnappyEntry {
  /// What has to be read.
  Range stored;
  /// It starts with so many bytes of a literal.
  std::uint64_t literal_bytes = 0;
  /// It gives so many bytes before the `size` that are wanted.
  std::uint64_t skipped = 0;
  std::uint64_t size = 0;
  /// What the copies from before its start give, end to end.
  std::string borrowed;

  /// If so, `stored` is the stretch itself.
  bool is_verbatim() const { return skipped == 0 && literal_bytes == size; }
  /// `out` has `skipped + size` bytes. Throws DataError.
  void decode(std::string_view stored_bytes, std::span<char> out) const;
};

/// Finds the entries of one stream. It is quickest for stretches that come in order.
class SnappyEntries {
 public:
  /// `decoded` is what `stream` gives. Both outlive this object.
  SnappyEntries(std::string_view stream, std::string_view decoded);

  /// Those that make up `wanted`, with offsets from the stream's start. Empty if too much would be borrowed.
  std::optional<std::vector<SnappyEntry>> find(Range wanted);

 private:
  /// Where an element starts, in the stream and in its output.
  struct Position {
    std::uint64_t in = 0;
    std::uint64_t out = 0;
  };

  Position element_with(Position from, std::uint64_t out) const;
  std::optional<SnappyEntry> enter(Position at, std::uint64_t origin, Range wanted) const;

  std::string_view stream_;
  std::string_view decoded_;
  /// The element that has the first byte of each block.
  std::vector<Position> blocks_;
  Position latest_;
};

}  // namespace shardwave::columnar
