#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>

#include "shardwave/dataio/core/random.h"

namespace shardwave {

/// A random permutation of [0, count) with no table: a Feistel network over the next power of four, applied
/// until the result is in range.
class Permutation {
 public:
  constexpr Permutation(std::uint64_t count, RandomKey key)
      : count_(count),
        key_(key),
        half_bits_(std::max(2U, (static_cast<unsigned>(std::bit_width(count - 1)) + 1) / 2)) {}

  constexpr std::uint64_t operator()(std::uint64_t position) const {
    return walk(position, [this](std::uint64_t& left, std::uint64_t& right, std::uint64_t round) {
      left = std::exchange(right, left ^ mix(right, round));
    });
  }

  constexpr std::uint64_t inverse(std::uint64_t position) const {
    return walk(position, [this](std::uint64_t& left, std::uint64_t& right, std::uint64_t round) {
      right = std::exchange(left, right ^ mix(left, kRounds - 1 - round));
    });
  }

 private:
  static constexpr std::uint64_t kRounds = 6;

  constexpr std::uint64_t mask() const { return (std::uint64_t{1} << half_bits_) - 1; }
  constexpr std::uint64_t mix(std::uint64_t half, std::uint64_t round) const {
    return key_.with((half * kRounds) + round).bits() & mask();
  }

  template <class Round>
  constexpr std::uint64_t walk(std::uint64_t position, const Round& apply) const {
    while (true) {
      std::uint64_t left = position >> half_bits_;
      std::uint64_t right = position & mask();
      for (std::uint64_t round = 0; round < kRounds; ++round) apply(left, right, round);
      position = (left << half_bits_) | right;
      if (position < count_) return position;
    }
  }

  std::uint64_t count_;
  RandomKey key_;
  unsigned half_bits_;
};

constexpr std::uint64_t permute(std::uint64_t position, std::uint64_t count, RandomKey key) {
  return Permutation(count, key)(position);
}

}  // namespace shardwave
