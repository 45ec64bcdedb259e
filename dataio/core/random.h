#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <string_view>

// Saved loader states and checkpoints depend on every bit of this file's results.
namespace shardwave {

/// SplitMix64's finaliser: a bijection in which each input bit reaches all output bits.
constexpr std::uint64_t scramble(std::uint64_t x) {
  x = (x ^ (x >> 30U)) * 0xBF58476D1CE4E5B9U;
  x = (x ^ (x >> 27U)) * 0x94D049BB133111EBU;
  return x ^ (x >> 31U);
}

/// A position in a tree of independent random values: RandomKey(seed).with("crop").with(step).with(slot).
class RandomKey {
 public:
  constexpr explicit RandomKey(std::uint64_t seed) : bits_(scramble(seed + kGolden)) {}

  constexpr RandomKey with(std::uint64_t position) const { return RandomKey(bits_ ^ scramble(position)); }
  constexpr RandomKey with(std::string_view purpose) const {
    RandomKey key = with(purpose.size());
    for (const char letter : purpose) key = key.with(static_cast<unsigned char>(letter));
    return key;
  }

  constexpr std::uint64_t bits() const { return bits_; }

  /// Uniform in [0, count).
  constexpr std::uint64_t below(std::uint64_t count) const {
    return static_cast<std::uint64_t>((static_cast<__uint128_t>(bits_) * count) >> 64U);
  }

  /// Uniform in [0, 1).
  constexpr double uniform() const { return static_cast<double>(bits_ >> 11U) * 0x1p-53; }

  /// Standard normal, by Box and Muller's method.
  double normal() const {
    return std::sqrt(-2 * std::log(1 - uniform())) * std::cos(2 * std::numbers::pi * with(1).uniform());
  }

 private:
  static constexpr std::uint64_t kGolden = 0x9E3779B97F4A7C15U;
  std::uint64_t bits_;
};

}  // namespace shardwave
