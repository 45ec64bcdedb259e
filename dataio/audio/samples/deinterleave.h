#pragma once

#include <cstdint>

#include "shardwave/dataio/audio/samples/planar.h"

namespace shardwave {

/// `sample(i)` is the i-th interleaved sample. Mono and stereo have loops that the compiler can vectorise.
template <class Sample>
void deinterleave(const Planar& out, Sample sample) {
  float* __restrict const left = out.data;
  const std::int64_t frames = out.frames;
  if (out.channels == 1) {
    for (std::int64_t i = 0; i < frames; ++i) left[i] = sample(i);
  } else if (out.channels == 2) {
    float* __restrict const right = out.data + out.stride;
    for (std::int64_t i = 0; i < frames; ++i) {
      left[i] = sample(2 * i);
      right[i] = sample((2 * i) + 1);
    }
  } else {
    for (int c = 0; c < out.channels; ++c) {
      for (std::int64_t i = 0; i < frames; ++i)
        out.data[(c * out.stride) + i] = sample((i * out.channels) + c);
    }
  }
}

}  // namespace shardwave
