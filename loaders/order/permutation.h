#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>

#include "shardwave/dataio/core/random.h"

namespace shardwave {

/// Where a random permutation of [0, count) sends `position`, with no table: a Feistel network over the next
/// power of four, applied until the result is in range.
constexpr std::uint64_t permute(std::uint64_t position, std::uint64_t count, RandomKey key) {
  constexpr std::uint64_t kRounds = 6;
  const unsigned half_bits = std::max(2U, (static_cast<unsigned>(std::bit_width(count - 1)) + 1) / 2);
  const std::uint64_t mask = (std::uint64_t{1} << half_bits) - 1;
  while (true) {
    std::uint64_t left = position >> half_bits;
    std::uint64_t right = position & mask;
    for (std::uint64_t round = 0; round < kRounds; ++round) {
      left = std::exchange(right, left ^ (key.with((right * kRounds) + round).bits() & mask));
    }
    position = (left << half_bits) | right;
    if (position < count) return position;
  }
}

}  // namespace shardwave
