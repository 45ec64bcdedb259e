#pragma once

#include <cstdint>
#include <span>

#include "shardwave/dataio/audio/codecs/flac/bit_reader.h"

namespace shardwave {

/// Fills `out` with signed Rice codes that have `low_bits`, at most 30, after their unary part. False if the
/// bytes end first, or a value needs more than 32 bits.
bool read_rice(BitReader& bits, unsigned low_bits, std::span<std::int32_t> out);

}  // namespace shardwave
