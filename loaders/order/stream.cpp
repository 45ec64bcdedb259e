#include "shardwave/loaders/order/stream.h"

#include "shardwave/dataio/core/permutation.h"

namespace shardwave {

Stream::Stream(const OrderSettings& settings, Shuffle shuffle, bool replacement)
    : order_(settings),
      shuffle_(shuffle),
      replacement_(replacement),
      draws_key_(RandomKey(settings.seed).with("draws")),
      substitutes_key_(RandomKey(settings.seed).with("substitutes")) {}

std::uint64_t Stream::any_for(std::uint64_t slot, RandomKey key) const {
  return shuffle_ == Shuffle::kLanes ? order_.any_in_lane(slot, key) : key.below(order_.settings().rows);
}

std::uint64_t Stream::position(std::uint64_t turn, std::uint64_t slot) const {
  if (replacement_) return any_for(slot, draws_key_.with(turn).with(slot));
  const OrderSettings& settings = order_.settings();
  const std::uint64_t steps = order_.steps_per_epoch();
  const std::uint64_t in_epoch = (turn % steps * settings.global_batch_size) + slot;
  if (shuffle_ == Shuffle::kNone && settings.rows < settings.global_batch_size)
    return ((turn % settings.rows * settings.global_batch_size) + slot) % settings.rows;
  if (shuffle_ == Shuffle::kNone) return in_epoch / settings.crops_per_row % settings.rows;
  if (shuffle_ == Shuffle::kLanes || settings.rows < settings.global_batch_size)
    return order_.row(turn, slot);
  return permute(in_epoch, settings.rows * settings.crops_per_row, draws_key_.with(turn / steps)) /
         settings.crops_per_row;
}

std::uint64_t Stream::substitute(std::uint64_t turn, std::uint64_t slot, std::uint64_t attempt) const {
  constexpr std::uint64_t kInWindow = 6;
  constexpr std::uint64_t kInLane = 12;
  const std::uint64_t rows = order_.settings().rows;
  const RandomKey key = substitutes_key_.with(turn).with(slot);
  if (attempt <= kInWindow && follows_order()) return order_.any_in_window(turn, slot, key.with(attempt));
  return attempt <= kInLane ? any_for(slot, key.with(attempt)) : key.with(attempt).below(rows);
}

}  // namespace shardwave
