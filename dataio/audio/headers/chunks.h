#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "shardwave/dataio/io/byte_source.h"

namespace shardwave {

/// How a container frames its chunks. Each starts with a name of at least four letters.
struct ChunkStyle {
  bool big_endian = false;
  std::uint64_t name_bytes = 4;
  std::uint64_t size_bytes = 4;
  bool size_counts_header = false;
  std::uint64_t alignment = 2;

  std::uint64_t header_bytes() const { return name_bytes + size_bytes; }
  /// Of what follows the header with which `chunk` starts.
  std::uint64_t body_bytes(std::string_view chunk) const;
  std::uint64_t padded(std::uint64_t bytes) const { return bytes + (-bytes % alignment); }
};

struct ChunkList {
  ChunkStyle style;
  std::uint64_t offset = 0;
};

inline constexpr ChunkList kAiffChunks{{.big_endian = true}, 12};
inline constexpr ChunkList kCafChunks{{.big_endian = true, .size_bytes = 8, .alignment = 1}, 8};
inline constexpr ChunkList kW64Chunks{
    {.name_bytes = 16, .size_bytes = 8, .size_counts_header = true, .alignment = 8}, 40};

/// A chunk's body, which may pass the end of the file.
struct Chunk {
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;

  std::string head(const ByteSource& source, std::uint64_t limit) const {
    return source.read_text(offset, std::min(bytes, limit));
  }
};

std::optional<Chunk> find_chunk(const ByteSource& source, const ChunkList& list, std::string_view name);

}  // namespace shardwave
