#include "shardwave/dataio/audio/headers/chunks.h"

#include "shardwave/dataio/audio/headers/fields.h"

namespace shardwave {

std::uint64_t ChunkStyle::body_bytes(std::string_view chunk) const {
  const std::uint64_t size = big_endian ? big_endian_field(chunk, name_bytes, size_bytes)
                                        : little_endian_field(chunk, name_bytes, size_bytes);
  return size_counts_header ? size - std::min(size, header_bytes()) : size;
}

std::optional<Chunk> find_chunk(const ByteSource& source, const ChunkList& list, std::string_view name) {
  constexpr int kMaxChunks = 10'000;
  const ChunkStyle& style = list.style;
  std::uint64_t offset = list.offset;
  for (int i = 0; i < kMaxChunks && offset + style.header_bytes() <= source.size(); ++i) {
    const std::string header = source.read_text(offset, style.header_bytes());
    const Chunk chunk{offset + style.header_bytes(), style.body_bytes(header)};
    if (header.starts_with(name)) return chunk;
    if (chunk.bytes > source.size()) break;
    offset = chunk.offset + style.padded(chunk.bytes);
  }
  return std::nullopt;
}

}  // namespace shardwave
