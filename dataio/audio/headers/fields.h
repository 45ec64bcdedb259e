#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

// The integers in audio files' headers. One that does not lie wholly within `bytes` is 0.
namespace shardwave {

inline std::uint64_t big_endian_field(std::string_view bytes, std::size_t offset, std::size_t size) {
  std::uint64_t value = 0;
  if (offset + size > bytes.size()) return value;
  for (std::size_t i = 0; i < size; ++i) value = value << 8U | static_cast<unsigned char>(bytes[offset + i]);
  return value;
}

inline std::uint64_t little_endian_field(std::string_view bytes, std::size_t offset, std::size_t size) {
  return __builtin_bswap64(big_endian_field(bytes, offset, size)) >> (64 - (8 * size));
}

inline bool has_text_at(std::string_view bytes, std::size_t offset, std::string_view text) {
  return offset <= bytes.size() && bytes.substr(offset).starts_with(text);
}

}  // namespace shardwave
