#pragma once

#include <array>
#include <cstddef>

#include "shardwave/dataio/audio/spectra/real_fft.h"

namespace shardwave {

/// Fills `out` as (length, lanes), each lane with the samples from its own start on.
void deal_to_lanes(const std::array<const float*, kFftLanes>& starts, std::size_t length, float* out);

}  // namespace shardwave
