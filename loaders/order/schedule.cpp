#include "shardwave/loaders/order/schedule.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

namespace shardwave {

Schedule::Schedule(ScheduleSettings settings, const Changes& changes)
    : settings_(std::move(settings)), start_(changes.last_data_change()) {
  for (std::size_t source = 0; source < settings_.streams.size(); ++source) {
    const std::int64_t first_step = first_steps_.emplace_back(changes.first_step_of(source));
    std::vector<Stream>& streams = streams_.emplace_back();
    for (OrderSettings order : settings_.streams[source]) {
      if (source > 0 || !streams.empty() || first_step > 0)
        order.seed =
            RandomKey(order.seed).with("stream").with(source).with(streams.size()).with(first_step).bits();
      if (shares_lanes(source, streams.size())) order.global_batch_size = order.block_rows = 1;
      streams.emplace_back(order, settings_.shuffle, settings_.replacement);
    }
  }
  for (std::size_t bucket = 0; bucket < bucket_count(); ++bucket) pass_steps_.push_back(pass_steps(bucket));
  steps_per_epoch_ = settings_.epoch_steps.value_or(
      std::accumulate(pass_steps_.begin(), pass_steps_.end(), std::uint64_t{0}));

  std::set<std::int64_t> starts(first_steps_.begin(), first_steps_.end());
  for (const auto& change : changes.weights) starts.insert(change.first);
  for (const DataChange& change : changes.data) starts.insert(change.step);
  for (const std::int64_t step : starts) add_period(step, changes.weights_at(step));
}

bool Schedule::shares_lanes(std::size_t source, std::size_t bucket) const {
  const OrderSettings& stream = settings_.streams[source][bucket];
  return settings_.streams.size() > 1 && stream.rows > 0 &&
         stream.rows < kFewestBatchesForLanes * stream.global_batch_size;
}

std::uint64_t Schedule::draws_before(const Period& period, std::int64_t step, std::size_t source,
                                     std::size_t bucket) const {
  std::uint64_t draws = period.earlier_draws.at({source, bucket});
  for (std::uint64_t slot = 0; slot < settings_.streams[source][bucket].global_batch_size; ++slot)
    draws += period.turns_before(step, source, bucket, slot);
  return draws;
}

void Schedule::add_period(std::int64_t step, const Weights& weights) {
  Period period = period_from(step, weights);
  for (std::size_t source = 0; source < streams_.size(); ++source) {
    for (std::size_t bucket = 0; bucket < bucket_count(); ++bucket) {
      if (!shares_lanes(source, bucket)) continue;
      period.earlier_draws[{source, bucket}] =
          step > first_steps_[source] ? draws_before(periods_.back(), step, source, bucket) : 0;
    }
  }
  periods_.push_back(std::move(period));
}

std::uint64_t Schedule::pass_steps(std::size_t bucket) const {
  std::uint64_t rows = 0;
  for (const auto& source : settings_.streams) rows += source[bucket].rows - source[bucket].surplus_rows;
  const OrderSettings& any = settings_.streams[0][bucket];
  if (settings_.evaluate)
    return (rows + (settings_.is_share ? 1 : 0) + any.global_batch_size - 1) / any.global_batch_size;
  return std::max<std::uint64_t>(1, rows / any.global_batch_size) * any.crops_per_row;
}

Schedule::Period Schedule::period_from(std::int64_t step, const Weights& weights) const {
  if (bucket_count() == 1 || weights.size() == 1)
    return {step, Mixer(pass_steps_), std::vector(bucket_count(), Mixer(weights))};

  // Each source keeps its share of all draws, and draws each of its rows equally often.
  std::vector draws(bucket_count(), std::vector<double>(weights.size()));
  for (std::size_t source = 0; source < weights.size(); ++source) {
    double rows = 0;
    for (const OrderSettings& stream : settings_.streams[source]) rows += static_cast<double>(stream.rows);
    for (std::size_t bucket = 0; bucket < bucket_count(); ++bucket) {
      draws[bucket][source] = static_cast<double>(weights[source]) *
                              static_cast<double>(settings_.streams[source][bucket].rows) / rows;
    }
  }
  std::vector<double> steps;
  std::vector<Mixer> sources;
  for (std::size_t bucket = 0; bucket < bucket_count(); ++bucket) {
    steps.push_back(std::accumulate(draws[bucket].begin(), draws[bucket].end(), 0.0) /
                    static_cast<double>(settings_.streams[0][bucket].global_batch_size));
    sources.emplace_back(rounded_weights(draws[bucket]));
  }
  return {step, Mixer(rounded_weights(steps)), sources};
}

std::uint64_t Schedule::Period::turns_before(std::int64_t step, std::size_t source, std::size_t bucket,
                                             std::uint64_t slot) const {
  // The slots of one batch are consecutive turns of the mixer.
  const auto count_at = [&](std::int64_t at) {
    return sources[bucket].count_before(source, buckets.count_before(bucket, at) + slot);
  };
  return count_at(step) - count_at(first_step);
}

const Schedule::Period& Schedule::period_at(std::int64_t step) const {
  return *std::prev(std::ranges::upper_bound(periods_, step, {}, &Period::first_step));
}

std::int64_t Schedule::epoch_of(std::int64_t step) const {
  return start_.epoch + ((step - start_.step) / steps_per_epoch_);
}

/// The bucket, and which of its batches it is.
std::pair<std::size_t, std::uint64_t> Schedule::evaluated_at(std::int64_t step) const {
  std::size_t bucket = 0;
  auto batch = static_cast<std::uint64_t>((step - start_.step) % steps_per_epoch_);
  while (batch >= pass_steps_[bucket]) batch -= pass_steps_[bucket++];
  return {bucket, batch};
}

std::size_t Schedule::bucket_at(std::int64_t step) const {
  if (settings_.evaluate) return evaluated_at(step).first;
  return period_at(step).buckets.choice_at(step);
}

std::optional<Schedule::Draw> Schedule::draw(std::int64_t step, std::uint64_t slot) const {
  const std::size_t bucket = bucket_at(step);
  if (settings_.evaluate) {
    std::uint64_t position =
        (evaluated_at(step).second * settings_.streams[0][bucket].global_batch_size) + slot;
    for (std::size_t source = 0; source < streams_.size(); ++source) {
      const std::uint64_t rows = settings_.streams[source][bucket].rows;
      if (position < rows) return Draw{.source = source, .position = position};
      position -= rows;
    }
    return std::nullopt;
  }

  const Period& now = period_at(step);
  const Mixer& sources = now.sources[bucket];
  const std::uint64_t batches = now.buckets.count_before(bucket, step);
  const std::size_t source = sources.choice_at(batches + slot);
  const auto rarity = [](const Mixer& mixer, std::size_t choice) {
    return static_cast<double>(mixer.total()) / static_cast<double>(mixer.weight(choice));
  };
  Draw draw{.source = source,
            .stream = &streams_[source][bucket],
            .lane = slot,
            .steps_per_turn = rarity(now.buckets, bucket) * rarity(sources, source)};
  if (shares_lanes(source, bucket)) {
    const std::uint64_t in_batch =
        sources.count_before(source, batches + slot) - sources.count_before(source, batches);
    const auto count = [&] {
      return std::make_shared<const std::uint64_t>(draws_before(now, step, source, bucket));
    };
    draw.turn = *counted_.get((step * streams_.size()) + source, count) + in_batch;
    draw.lane = 0;
    draw.steps_per_turn /= static_cast<double>(settings_.streams[source][bucket].global_batch_size);
  } else {
    draw.turn = now.turns_before(step, source, bucket, slot);
    for (const Period* earlier = &period_at(first_steps_[source]); earlier < &now; ++earlier)
      draw.turn += earlier->turns_before(earlier[1].first_step, source, bucket, slot);
  }
  draw.position = draw.stream->position(draw.turn, draw.lane);
  return draw;
}

}  // namespace shardwave
