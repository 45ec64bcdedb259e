#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "shardwave/dataio/audio/codecs/flac/bit_reader.h"

namespace shardwave {

/// One channel of a FLAC packet. Every kind is held as a linear predictor, if need be of order 0.
struct FlacSubframe {
  static constexpr std::size_t kMaxOrder = 32;

  /// `order` samples and then residuals, until restore_samples() has run.
  std::span<std::int32_t> samples;
  /// Of each sample, without the wasted ones below them.
  unsigned bits = 0;
  unsigned wasted_bits = 0;
  std::size_t order = 0;
  unsigned shift = 0;
  /// The first is for the latest sample.
  std::array<std::int32_t, kMaxOrder> weights{};

  /// The sum of their magnitudes.
  std::int64_t total_weight() const;
};

/// Fills `subframe`, of which `samples` and `bits`, at most 25, are set. False if it is damaged, or beyond
/// what restore_samples() can do.
bool read_subframe(BitReader& bits, FlacSubframe& subframe);

}  // namespace shardwave
