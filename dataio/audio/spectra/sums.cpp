#include "shardwave/dataio/audio/spectra/sums.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>

namespace shardwave {
namespace {

/// The compiler may not reorder one running result, so there are several.
template <class Result, class Term, class Join>
Result reduce_in_lanes(std::span<const float> values, Result start, const Term& term, const Join& join) {
  constexpr std::size_t kLanes = 16;
  std::array<Result, kLanes> results;
  results.fill(start);
  for (; values.size() >= kLanes; values = values.subspan(kLanes)) {
    for (std::size_t lane = 0; lane < kLanes; ++lane) results[lane] = join(results[lane], term(values[lane]));
  }
  for (const float value : values) start = join(start, term(value));
  return std::accumulate(results.begin(), results.end(), start, join);
}

}  // namespace

double sum_of(std::span<const float> values) {
  return reduce_in_lanes(values, 0.0, [](double value) { return value; }, std::plus());
}

double energy_of(std::span<const float> values) {
  return reduce_in_lanes(values, 0.0, [](double value) { return value * value; }, std::plus());
}

float largest_of(std::span<const float> values) {
  return reduce_in_lanes(values, -HUGE_VALF, std::identity(),
                         [](float one, float other) { return one > other ? one : other; });
}

}  // namespace shardwave
