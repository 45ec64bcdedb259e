#pragma once

#include <cstddef>
#include <cstdint>

#include "shardwave/dataio/audio/samples/planar.h"

// Between floats and interleaved, little-endian samples of 16 bits, which need not be aligned.
namespace shardwave {

void from_pcm16(const std::byte* in, const Planar& out, float scale = 1);

/// Rounds to the nearest value, and returns how many samples lay beyond ±1.
std::uint64_t to_pcm16(const Planar& in, std::byte* out);

}  // namespace shardwave
