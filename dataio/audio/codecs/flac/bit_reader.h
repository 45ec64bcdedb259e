#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace shardwave {

inline std::uint64_t load_big_endian(const char* bytes) {
  std::uint64_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return __builtin_bswap64(word);
}

/// Reads the highest bit of each byte first. Past the end come zeros.
struct BitReader {
  std::string_view bytes;
  /// In bits.
  std::uint64_t position = 0;

  bool is_past_end() const { return position > 8 * bytes.size(); }

  /// The next 57 bits at least, from the top down.
  std::uint64_t peek() const {
    const std::uint64_t offset = position / 8;
    if (offset + 8 <= bytes.size()) return load_big_endian(&bytes[offset]) << (position % 8);
    std::array<char, 8> last{};
    if (offset < bytes.size()) bytes.copy(last.data(), last.size(), offset);
    return load_big_endian(last.data()) << (position % 8);
  }

  /// These two take 0 to 32 bits.
  std::uint32_t take(unsigned count) {
    const std::uint64_t bits = peek();
    position += count;
    return static_cast<std::uint32_t>(bits >> 32U >> (32 - count));
  }
  std::int32_t take_signed(unsigned count) {
    return count == 0 ? 0 : static_cast<std::int32_t>(take(count) << (32 - count)) >> (32 - count);
  }

  /// Counts the zeros before the next one, and takes that too.
  std::uint64_t take_unary() {
    constexpr int kAtOnce = 56;
    const std::uint64_t start = position;
    for (int zeros = kAtOnce; zeros == kAtOnce && !is_past_end(); position += zeros)
      zeros = std::min(std::countl_zero(peek()), kAtOnce);
    return position++ - start;
  }
};

}  // namespace shardwave
