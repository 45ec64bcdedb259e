#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "shardwave/dataio/columnar/values/faults.h"

namespace shardwave::columnar {

/// Throws DataError if the part passes the end.
inline std::string_view part_in(std::string_view bytes, std::uint64_t offset, std::uint64_t size) {
  require(offset <= bytes.size() && size <= bytes.size() - offset, "a value passes the end of its part");
  return {bytes.data() + offset, size};
}

/// Of up to 8 bytes.
inline std::uint64_t little_endian(std::string_view bytes) {
  std::uint64_t value = 0;
  if (!bytes.empty()) std::memcpy(&value, bytes.data(), bytes.size() < 8 ? bytes.size() : 8);
  return value;
}

/// The same in two's complement, of 1 to 8 bytes.
inline std::int64_t signed_little_endian(std::string_view bytes) {
  const std::uint64_t unused = 64 - (8 * bytes.size());
  return static_cast<std::int64_t>(little_endian(bytes) << unused) >> unused;
}

/// Takes values from the front of some bytes, which outlive it. Throws DataError at their end.
class Cursor {
 public:
  explicit Cursor(std::string_view bytes) : rest_(bytes) {}

  std::string_view rest() const { return rest_; }
  bool is_done() const { return rest_.empty(); }

  std::string_view take(std::uint64_t size) {
    const std::string_view taken = part_in(rest_, 0, size);
    rest_.remove_prefix(size);
    return taken;
  }
  std::uint8_t byte() { return static_cast<std::uint8_t>(take(1).front()); }

  /// Seven bits to a byte, the lowest first.
  std::uint64_t varint() {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const std::uint64_t next = byte();
      value |= (next & 0x7FU) << shift;
      if (next < 0x80) return value;
    }
    throw_damaged("a number has no end");
  }
  std::int64_t zigzag() {
    const std::uint64_t folded = varint();
    return static_cast<std::int64_t>((folded >> 1U) ^ (0 - (folded & 1U)));
  }
  /// Bytes that follow their count.
  std::string_view text() { return take(varint()); }

 private:
  std::string_view rest_;
};

inline void put_varint(std::string& out, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7U) out += static_cast<char>(value | 0x80U);
  out += static_cast<char>(value);
}

template <class... Numbers>
void put_varints(std::string& out, Numbers... values) {
  (put_varint(out, static_cast<std::uint64_t>(values)), ...);
}

inline void put_text(std::string& out, std::string_view text) {
  put_varint(out, text.size());
  out += text;
}

}  // namespace shardwave::columnar
