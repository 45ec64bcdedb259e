#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <tuple>
#include <vector>

#include "shardwave/dataio/core/recent.h"
#include "shardwave/loaders/options/loader_options.h"
#include "shardwave/loaders/order/changes.h"
#include "shardwave/loaders/order/order.h"

namespace shardwave {

/// Draws without end from the positions below a count, which stand for the rows of one source in one bucket.
/// Each slot counts its own turns.
class Stream {
 public:
  Stream(const OrderSettings& settings, Shuffle shuffle, bool replacement);

  const Order& order() const { return order_; }
  /// Whether order() says all there is to say.
  bool follows_order() const { return shuffle_ == Shuffle::kLanes && !replacement_; }

  std::uint64_t position(std::uint64_t turn, std::uint64_t slot) const;

  /// Another to try in its place, for `attempt` from 1. The first are near it, where the node has the bytes
  /// at hand, and later ones may be anywhere.
  std::uint64_t substitute(std::uint64_t turn, std::uint64_t slot, std::uint64_t attempt) const;

 private:
  std::uint64_t any_for(std::uint64_t slot, RandomKey key) const;

  Order order_;
  Shuffle shuffle_;
  bool replacement_;
  RandomKey draws_key_;
  RandomKey substitutes_key_;
};

/// In a mixture, lanes go at their own pace and drop their remainders, which blurs the passes over rows that
/// fill fewer batches than this. All slots then share one lane, and every node reads all those rows.
inline constexpr std::uint64_t kFewestBatchesForLanes = 8;

struct ScheduleSettings {
  /// By source and then by bucket. All of a bucket have its batch size, and some may have no rows.
  std::vector<std::vector<OrderSettings>> streams;
  Shuffle shuffle = Shuffle::kLanes;
  bool replacement = false;
  bool evaluate = false;
  /// The rows are one node's, and other nodes may have one more.
  bool is_share = false;
  std::optional<std::int64_t> epoch_steps;
  /// Buckets come in proportion to their positions, and not to the whole batches that those fill.
  bool has_exact_shares = false;
};

/// Says which bucket each step takes, and from which source and at which turn each of its slots draws: a pure
/// function, at the same cost for any step.
class Schedule {
 public:
  struct Draw {
    std::size_t source = 0;
    const Stream* stream = nullptr;
    std::uint64_t turn = 0;
    /// The slot, unless all share one lane.
    std::uint64_t lane = 0;
    /// Among those of the source.
    std::uint64_t position = 0;
    /// The stream has the positions of all sources, one after the other.
    bool is_joined = false;
    /// Where those of the source begin in the stream, and how many they are.
    std::uint64_t first_position = 0;
    std::uint64_t positions = 0;
    /// From one turn of this slot in this stream to the next, on average.
    double steps_per_turn = 1;
  };

  /// One with the same settings and data, whose weights are the same before `step`. What it has worked out
  /// for those steps is shared, so a change costs the same however many came before it.
  struct Earlier {
    const Schedule* schedule;
    std::int64_t step;
  };

  Schedule(ScheduleSettings settings, const Changes& changes, Earlier earlier = {});

  std::int64_t steps_per_epoch() const { return steps_per_epoch_; }
  std::int64_t epoch_of(std::int64_t step) const;

  std::size_t bucket_at(std::int64_t step) const;
  /// Nothing for the padding of an evaluation.
  std::optional<Draw> draw(std::int64_t step, std::uint64_t slot) const;

 private:
  /// The steps for which one set of weights and one version of the data hold.
  struct Period {
    std::int64_t first_step = 0;
    bool is_joined = false;
    Mixer buckets;
    /// For each bucket.
    std::vector<Mixer> sources;
    /// By source and bucket, for the streams that share lanes: the draws of earlier periods.
    std::map<std::pair<std::size_t, std::size_t>, std::uint64_t> earlier_draws;

    /// The source after the last stands for all of them joined.
    std::uint64_t turns_before(std::int64_t step, std::size_t source, std::size_t bucket,
                               std::uint64_t slot) const;
  };
  using PeriodPtr = std::shared_ptr<const Period>;

  /// The turns that each slot had before the period in which it last drew.
  struct TurnCounts {
    struct Count {
      std::size_t index = 0;
      PeriodPtr period;
      std::uint64_t turns = 0;
    };
    std::mutex mutex;
    /// By source, bucket and slot.
    std::map<std::tuple<std::size_t, std::size_t, std::uint64_t>, Count> counts;
  };

  std::size_t source_count() const { return settings_.streams.size(); }
  std::size_t bucket_count() const { return settings_.streams[0].size(); }
  void add_joined_streams();
  void add_periods(const Changes& changes, Earlier earlier);
  std::uint64_t pass_steps(std::size_t bucket) const;
  Mixer buckets_of_a_pass() const;
  bool shares_lanes(std::size_t source, std::size_t bucket) const;
  std::uint64_t draws_before(const Period& period, std::int64_t step, std::size_t source,
                             std::size_t bucket) const;
  void add_period(std::int64_t step, const Weights& weights);
  Period period_from(std::int64_t step, const Weights& weights) const;
  std::size_t period_at(std::int64_t step) const;
  std::uint64_t turn_of(std::int64_t step, std::size_t source, std::size_t bucket, std::uint64_t slot) const;
  std::pair<std::size_t, std::uint64_t> evaluated_at(std::int64_t step) const;
  /// Gives `draw` the source in which that position of all sources lies. False if it is past the last.
  bool find_source(Draw& draw, std::size_t bucket, std::uint64_t position) const;

  ScheduleSettings settings_;
  DataChange start_;
  /// These two are for each source, and then for all of them joined.
  std::vector<std::int64_t> first_steps_;
  std::vector<std::vector<Stream>> streams_;
  /// For each bucket, the steps that one pass over its rows takes.
  Weights pass_steps_;
  std::int64_t steps_per_epoch_ = 0;
  std::vector<PeriodPtr> periods_;
  std::shared_ptr<TurnCounts> turn_counts_;
  /// By step and source, since draws_before() goes through all slots.
  mutable Recent<const std::uint64_t> counted_{4096};
};

}  // namespace shardwave
