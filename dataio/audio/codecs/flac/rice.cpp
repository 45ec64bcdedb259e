#include "shardwave/dataio/audio/codecs/flac/rice.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "shardwave/dataio/audio/codecs/flac/rice.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// Highway checks that a CPU with AVX2 has LZCNT, but does not let the compiler use it.
#undef SHARDWAVE_RICE_TARGET
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
#define SHARDWAVE_RICE_TARGET __attribute__((target(HWY_TARGET_STR ",lzcnt")))
#else
#define SHARDWAVE_RICE_TARGET HWY_ATTR
#endif

namespace shardwave::HWY_NAMESPACE {
namespace {

/// Reads kAtOnce codes for each refill of a word, for as long as they fit into it, and returns where it
/// stopped. The bit that ends the unary part is left in each value.
template <int kAtOnce>
SHARDWAVE_RICE_TARGET std::uint32_t* read_short_codes(BitReader& bits, unsigned low_bits, std::uint32_t* out,
                                                      const std::uint32_t* end) {
  if ((bits.position / 8) + 16 > bits.bytes.size()) return out;
  const char* const last = bits.bytes.data() + bits.bytes.size() - 8;
  // The top `held` bits of the window are those before `next`.
  const char* next = bits.bytes.data() + (bits.position / 8) + 7;
  std::uint64_t window = bits.peek();
  std::int64_t held = 56 - static_cast<std::int64_t>(bits.position % 8);
  const std::int64_t least = kAtOnce * (std::int64_t{low_bits} + 1);
  for (; end - out >= kAtOnce && next <= last; out += kAtOnce) {
    window |= load_big_endian(next) >> held;
    next += (63 - held) >> 3;
    held |= 56;
    std::int64_t left = held - least;
#pragma GCC unroll 4
    for (int i = 0; i < kAtOnce; ++i) {
      const auto zeros = static_cast<std::uint64_t>(std::countl_zero(window));
      window <<= zeros % 64;
      out[i] = static_cast<std::uint32_t>((zeros << low_bits) + (window >> (63 - low_bits)));
      window <<= low_bits + 1;
      left -= static_cast<std::int64_t>(zeros);
    }
    if (left < 0) break;
    held = left;
  }
  bits.position = static_cast<std::uint64_t>((8 * (next - bits.bytes.data())) - held);
  return out;
}

SHARDWAVE_RICE_TARGET bool read_codes(BitReader& bits, unsigned low_bits, std::span<std::int32_t> out) {
  const std::span<std::uint32_t> codes(reinterpret_cast<std::uint32_t*>(out.data()), out.size());
  const std::uint32_t stop_bit = 1U << low_bits;
  const std::uint32_t* const end = codes.data() + codes.size();
  for (std::uint32_t* next = codes.data(); next != end;) {
    if (low_bits <= 10) {
      next = read_short_codes<4>(bits, low_bits, next, end);
    } else if (low_bits <= 14) {
      next = read_short_codes<3>(bits, low_bits, next, end);
    } else if (low_bits <= 23) {
      next = read_short_codes<2>(bits, low_bits, next, end);
    }
    if (next == end) break;
    const std::uint64_t high = bits.take_unary() << low_bits;
    if (high >> 32U != 0 || bits.is_past_end()) return false;
    *next++ = static_cast<std::uint32_t>(high) + bits.take(low_bits) + stop_bit;
  }
  for (std::uint32_t& code : codes) {
    const std::uint32_t folded = code - stop_bit;
    code = (folded >> 1U) ^ -(folded & 1U);
  }
  return !bits.is_past_end();
}

}  // namespace
}  // namespace shardwave::HWY_NAMESPACE

#if HWY_ONCE
namespace shardwave {

HWY_EXPORT(read_codes);

bool read_rice(BitReader& bits, unsigned low_bits, std::span<std::int32_t> out) {
  return HWY_DYNAMIC_DISPATCH(read_codes)(bits, low_bits, out);
}

}  // namespace shardwave
#endif
