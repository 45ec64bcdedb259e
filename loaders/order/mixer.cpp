#include "shardwave/loaders/order/mixer.h"

#include <fmt/core.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "shardwave/dataio/columns/rate.h"
#include "shardwave/dataio/core/error.h"

namespace shardwave {
namespace {

constexpr std::int64_t kParts = 1 << 30;

}  // namespace

Mixer::Mixer(const Weights& weights) {
  for (const std::uint64_t weight : weights) sums_.push_back(sums_.back() + weight);
}

std::uint64_t Mixer::turns_on_left(std::size_t first, std::size_t middle, std::size_t end,
                                   std::uint64_t turns) const {
  if (sums_[middle] == sums_[first]) return 0;
  return static_cast<std::uint64_t>(static_cast<__uint128_t>(turns) * (sums_[middle] - sums_[first]) /
                                    (sums_[end] - sums_[first]));
}

std::size_t Mixer::choice_at(std::uint64_t turn) const {
  std::size_t first = 0;
  for (std::size_t end = sums_.size() - 1; end - first > 1;) {
    const std::size_t middle = (first + end) / 2;
    const std::uint64_t left = turns_on_left(first, middle, end, turn);
    const bool goes_left = turns_on_left(first, middle, end, turn + 1) > left;
    turn = goes_left ? left : turn - left;
    (goes_left ? end : first) = middle;
  }
  return first;
}

std::uint64_t Mixer::count_before(std::size_t choice, std::uint64_t turn) const {
  if (weight(choice) == 0) return 0;
  std::size_t first = 0;
  for (std::size_t end = sums_.size() - 1; end - first > 1;) {
    const std::size_t middle = (first + end) / 2;
    const std::uint64_t left = turns_on_left(first, middle, end, turn);
    turn = choice < middle ? left : turn - left;
    (choice < middle ? end : first) = middle;
  }
  return turn;
}

Weights rounded_weights(std::span<const double> weights) {
  const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
  Weights parts;
  for (const double weight : weights)
    parts.push_back(weight > 0 ? std::max<std::uint64_t>(1, std::llround(weight / sum * kParts)) : 0);
  return parts;
}

Weights whole_weights(std::span<const double> weights) {
  const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
  if (!(sum > 0 && std::isfinite(sum)) || std::ranges::min(weights) < 0) {
    throw UsageError({}, fmt::format("the weights cannot be {}", fmt::join(weights, ", ")),
                     "give numbers from 0 up, and one above it");
  }
  std::vector<Rate> shares;
  std::int64_t parts = 1;
  for (const double weight : weights) {
    const std::optional<Rate> share = weight > 0 ? rate_from_hz(weight / sum) : Rate{0, 1};
    if (!share || share->seconds > kParts) return rounded_weights(weights);
    parts = std::lcm(parts, share->seconds);
    if (parts > kParts) return rounded_weights(weights);
    shares.push_back(*share);
  }
  Weights whole;
  for (const Rate& share : shares) whole.push_back(share.frames * (parts / share.seconds));
  return whole;
}

}  // namespace shardwave
