#include "shardwave/dataio/audio/spectra/fft_lanes.h"

#include <cstring>

namespace shardwave {
namespace {

using Four = float __attribute__((vector_size(16)));

Four four_at(const float* values) {
  Four four;
  std::memcpy(&four, values, sizeof four);
  return four;
}

/// Transposes four samples of four lanes. The compiler makes a shuffle of each list.
void deal_square(const float* const* starts, std::size_t first, float* out) {
  const auto low = [](Four one, Four other) { return Four{one[0], other[0], one[1], other[1]}; };
  const auto high = [](Four one, Four other) { return Four{one[2], other[2], one[3], other[3]}; };
  const auto store = [&](std::size_t sample, Four four) {
    std::memcpy(out + (sample * kFftLanes), &four, sizeof four);
  };
  const Four a = four_at(starts[0] + first);
  const Four b = four_at(starts[1] + first);
  const Four c = four_at(starts[2] + first);
  const Four d = four_at(starts[3] + first);
  store(0, low(low(a, c), low(b, d)));
  store(1, high(low(a, c), low(b, d)));
  store(2, low(high(a, c), high(b, d)));
  store(3, high(high(a, c), high(b, d)));
}

}  // namespace

void deal_to_lanes(const std::array<const float*, kFftLanes>& starts, std::size_t length, float* out) {
  std::size_t first = 0;
  for (; first + 4 <= length; first += 4) {
    for (std::size_t lane = 0; lane < kFftLanes; lane += 4)
      deal_square(&starts[lane], first, out + (first * kFftLanes) + lane);
  }
  for (; first < length; ++first) {
    for (std::size_t lane = 0; lane < kFftLanes; ++lane)
      out[(first * kFftLanes) + lane] = starts[lane][first];
  }
}

}  // namespace shardwave
