#include "shardwave/loaders/order/schedule.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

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

Schedule::Schedule(ScheduleSettings settings, const Changes& changes, Earlier earlier)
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
  add_joined_streams();
  add_periods(changes, earlier);
}

void Schedule::add_joined_streams() {
  first_steps_.push_back(start_.step);
  std::vector<Stream>& streams = streams_.emplace_back();
  for (std::size_t bucket = 0; bucket < bucket_count(); ++bucket) {
    const auto rows_of = [&](const std::vector<OrderSettings>& source) { return source[bucket].rows; };
    // The largest source decides the size of blocks.
    OrderSettings order = (*std::ranges::max_element(settings_.streams, {}, rows_of))[bucket];
    order.seed = RandomKey(order.seed).with("joined").with(bucket).with(start_.step).bits();
    order.rows = 0;
    for (const auto& source : settings_.streams) order.rows += rows_of(source);
    streams.emplace_back(order, settings_.shuffle, settings_.replacement);
  }
}

void Schedule::add_periods(const Changes& changes, Earlier earlier) {
  const bool inherits = earlier.schedule != nullptr;
  turn_counts_ = inherits ? earlier.schedule->turn_counts_ : std::make_shared<TurnCounts>();
  if (inherits) {
    const std::vector<PeriodPtr>& known = earlier.schedule->periods_;
    periods_.reserve(known.size() + 1);
    periods_.assign(known.begin(), std::ranges::lower_bound(known, earlier.step, {}, &Period::first_step));
  }
  std::set<std::int64_t> starts(first_steps_.begin(), first_steps_.end());
  for (const WeightHistory::EntryPtr& entry : changes.weights.from(earlier.step)) starts.insert(entry->step);
  for (const DataChange& change : changes.data) starts.insert(change.step);
  starts.erase(starts.begin(), starts.lower_bound(earlier.step));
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
  for (std::size_t source = 0; source < source_count(); ++source) {
    for (std::size_t bucket = 0; bucket < bucket_count(); ++bucket) {
      if (!shares_lanes(source, bucket)) continue;
      period.earlier_draws[{source, bucket}] =
          step > first_steps_[source] ? draws_before(*periods_.back(), step, source, bucket) : 0;
    }
  }
  periods_.push_back(std::make_shared<const Period>(std::move(period)));
}

std::uint64_t Schedule::pass_steps(std::size_t bucket) const {
  std::uint64_t rows = 0;
  for (const auto& source : settings_.streams) rows += source[bucket].rows - source[bucket].surplus_rows;
  const OrderSettings& any = settings_.streams[0][bucket];
  if (settings_.evaluate)
    return (rows + (settings_.is_share ? 1 : 0) + any.global_batch_size - 1) / any.global_batch_size;
  return std::max<std::uint64_t>(1, rows / any.global_batch_size) * any.crops_per_row;
}

Mixer Schedule::buckets_of_a_pass() const {
  if (!settings_.has_exact_shares) return Mixer(pass_steps_);
  std::vector<double> steps(bucket_count());
  for (const std::vector<OrderSettings>& source : settings_.streams) {
    for (std::size_t bucket = 0; bucket < steps.size(); ++bucket)
      steps[bucket] +=
          static_cast<double>(source[bucket].rows) / static_cast<double>(source[bucket].global_batch_size);
  }
  return Mixer(rounded_weights(steps));
}

Schedule::Period Schedule::period_from(std::int64_t step, const Weights& weights) const {
  if (weights.empty())
    return {step, true, buckets_of_a_pass(), std::vector(bucket_count(), Mixer(Weights(source_count())))};
  if (bucket_count() == 1 || weights.size() == 1)
    return {step, false, buckets_of_a_pass(), std::vector(bucket_count(), Mixer(weights))};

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
  return {step, false, Mixer(rounded_weights(steps)), sources};
}

std::uint64_t Schedule::Period::turns_before(std::int64_t step, std::size_t source, std::size_t bucket,
                                             std::uint64_t slot) const {
  if (source == sources[bucket].size())
    return is_joined ? buckets.count_before(bucket, step) - buckets.count_before(bucket, first_step) : 0;
  // The slots of one batch are consecutive turns of the mixer.
  const auto count_at = [&](std::int64_t at) {
    return sources[bucket].count_before(source, buckets.count_before(bucket, at) + slot);
  };
  return count_at(step) - count_at(first_step);
}

std::size_t Schedule::period_at(std::int64_t step) const {
  return std::ranges::upper_bound(periods_, step, {}, &Period::first_step) - periods_.begin() - 1;
}

std::uint64_t Schedule::turn_of(std::int64_t step, std::size_t source, std::size_t bucket,
                                std::uint64_t slot) const {
  const std::size_t now = period_at(step);
  const std::size_t first = period_at(first_steps_[source]);
  const std::uint64_t in_this_period = periods_[now]->turns_before(step, source, bucket, slot);
  if (now <= first) return in_this_period;
  const auto turns_in = [&](std::size_t index) {
    return periods_[index]->turns_before(periods_[index + 1]->first_step, source, bucket, slot);
  };
  const std::scoped_lock lock(turn_counts_->mutex);
  TurnCounts::Count& count = turn_counts_->counts[{source, bucket, slot}];
  if (count.index >= periods_.size() || count.period != periods_[count.index]) count = {.index = first};
  while (count.index < now) count.turns += turns_in(count.index++);
  while (count.index > now) count.turns -= turns_in(--count.index);
  count.period = periods_[now];
  return count.turns + in_this_period;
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
  return periods_[period_at(step)]->buckets.choice_at(step);
}

bool Schedule::find_source(Draw& draw, std::size_t bucket, std::uint64_t position) const {
  for (draw.source = 0; draw.source < source_count(); ++draw.source) {
    draw.positions = settings_.streams[draw.source][bucket].rows;
    draw.position = position - draw.first_position;
    if (draw.position < draw.positions) return true;
    draw.first_position += draw.positions;
  }
  return false;
}

std::optional<Schedule::Draw> Schedule::draw(std::int64_t step, std::uint64_t slot) const {
  const std::size_t bucket = bucket_at(step);
  if (settings_.evaluate) {
    const std::uint64_t position =
        (evaluated_at(step).second * settings_.streams[0][bucket].global_batch_size) + slot;
    Draw draw;
    return find_source(draw, bucket, position) ? std::optional(draw) : std::nullopt;
  }

  const Period& now = *periods_[period_at(step)];
  const auto rarity = [](const Mixer& mixer, std::size_t choice) {
    return static_cast<double>(mixer.total()) / static_cast<double>(mixer.weight(choice));
  };
  if (now.is_joined) {
    Draw draw{.stream = &streams_.back()[bucket],
              .turn = turn_of(step, source_count(), bucket, slot),
              .lane = slot,
              .is_joined = true,
              .steps_per_turn = rarity(now.buckets, bucket)};
    find_source(draw, bucket, draw.stream->position(draw.turn, slot));
    return draw;
  }
  const Mixer& sources = now.sources[bucket];
  const std::uint64_t batches = now.buckets.count_before(bucket, step);
  const std::size_t source = sources.choice_at(batches + slot);
  Draw draw{.source = source,
            .stream = &streams_[source][bucket],
            .lane = slot,
            .positions = settings_.streams[source][bucket].rows,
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
    draw.turn = turn_of(step, source, bucket, slot);
  }
  draw.position = draw.stream->position(draw.turn, draw.lane);
  return draw;
}

}  // namespace shardwave
