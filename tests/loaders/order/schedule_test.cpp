#include "shardwave/loaders/order/schedule.h"

#include <gmock/gmock.h>

#include <cmath>
#include <numeric>
#include <set>

#include "shardwave/loaders/order/buckets.h"

namespace shardwave {
namespace {

using testing::ElementsAre;

ScheduleSettings mixture_of(const std::vector<std::uint64_t>& rows, std::uint64_t slots) {
  ScheduleSettings settings;
  for (const std::uint64_t count : rows)
    settings.streams.push_back({order_settings_for(5, count, count * 100'000, slots)});
  return settings;
}

TEST(Mixer, AnyRunOfTurnsAsLongAsTheirSumHasExactlyTheWeights) {
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    const RandomKey key(seed);
    Weights weights{1 + key.below(9)};
    for (std::uint64_t i = key.with(1).below(9); i > 0; --i) weights.push_back(key.with(2).with(i).below(12));
    std::ranges::rotate(weights, weights.begin() + static_cast<std::ptrdiff_t>(seed % weights.size()));
    const Mixer mixer(weights);
    const std::uint64_t first = key.with(3).below(std::uint64_t{1} << 61U);
    Weights seen(weights.size());
    for (std::uint64_t turn = first; turn < first + mixer.total(); ++turn) {
      const std::size_t choice = mixer.choice_at(turn);
      ASSERT_EQ(mixer.count_before(choice, turn) - mixer.count_before(choice, first), seen[choice]++);
    }
    ASSERT_EQ(seen, weights) << seed;
  }
}

TEST(Mixer, WeightsBecomeTheSmallestWholeNumbers) {
  EXPECT_THAT(whole_weights(std::vector{0.7, 0.3}), ElementsAre(7, 3));
  EXPECT_THAT(whole_weights(std::vector{1.0 / 3, 0.0, 2.0 / 3}), ElementsAre(1, 0, 2));
  EXPECT_THAT(whole_weights(std::vector{960.0, 100.0, 0.5}), ElementsAre(1920, 200, 1));
  const Weights odd = whole_weights(std::vector{std::numbers::sqrt2, std::numbers::pi, 1e-15});
  EXPECT_NEAR(static_cast<double>(odd[0]) / static_cast<double>(odd[1]),
              std::numbers::sqrt2 / std::numbers::pi, 1e-8);
  EXPECT_EQ(odd[2], 1);
}

TEST(Schedule, NoSourceRepeatsARowWithinAPassWhileWeightsChange) {
  constexpr std::uint64_t kSlots = 12;
  const std::vector<std::uint64_t> rows{1009, 131, 97};
  Changes changes = no_changes({5, 3, 2});
  changes.weights.set(41, {1, 0, 6});
  changes.weights.set(97, {2, 7, 1});
  const Schedule schedule(mixture_of(rows, kSlots), changes);
  std::map<std::pair<std::size_t, std::uint64_t>, std::uint64_t> next_turns;
  std::set<std::tuple<std::size_t, std::uint64_t, std::uint64_t>> seen;
  Weights counts(3);
  for (std::int64_t step = 0; step < 597; ++step) {
    for (std::uint64_t slot = 0; slot < kSlots; ++slot) {
      const Schedule::Draw draw = schedule.draw(step, slot).value_or(Schedule::Draw{});
      ASSERT_EQ(draw.turn, (next_turns[{draw.source, slot}]++));
      ASSERT_TRUE(seen.emplace(draw.source, draw.turn / (rows[draw.source] / kSlots), draw.position).second);
      if (step >= 41 && step < 97) ++counts[draw.source];
    }
  }
  EXPECT_THAT(counts, ElementsAre(8 * kSlots, 0, 48 * kSlots));
}

TEST(Schedule, ASourceSmallerThanABatchGoesThroughAllItsRowsBeforeAnyAgain) {
  for (const Shuffle shuffle : {Shuffle::kLanes, Shuffle::kUniform, Shuffle::kNone}) {
    ScheduleSettings settings = mixture_of({1009, 50}, 64);
    settings.shuffle = shuffle;
    Changes changes = no_changes({7, 3});
    changes.weights.set(9, {99, 1});
    changes.weights.set(150, {1, 4});
    const Schedule schedule(settings, changes);
    std::set<std::pair<std::size_t, std::uint64_t>> in_passes;
    for (std::int64_t step = 0; step < 170; ++step) {
      for (std::uint64_t slot = 0; slot < 64; ++slot) {
        const Schedule::Draw draw = schedule.draw(step, slot).value_or(Schedule::Draw{});
        ASSERT_TRUE(draw.source == 0 || in_passes.emplace(in_passes.size() / 50, draw.position).second);
      }
    }
    EXPECT_GT(in_passes.size(), 1200);
  }
}

TEST(Schedule, EachOfThreeAndFiveNodesKeepsToItsShareOfAMixture) {
  constexpr std::uint64_t kSlots = 32;
  const Schedule schedule(mixture_of({20'011, 9001}, kSlots), no_changes({2, 1}));
  for (const std::uint64_t nodes : {3, 5}) {
    std::map<std::pair<std::size_t, std::uint64_t>, std::set<std::uint64_t>> nodes_of_row;
    for (std::int64_t step = 0; step < 3 * schedule.steps_per_epoch(); ++step) {
      for (std::uint64_t slot = 0; slot < kSlots; ++slot) {
        const Schedule::Draw draw = schedule.draw(step, slot).value_or(Schedule::Draw{});
        nodes_of_row[{draw.source, draw.position}].insert(slot * nodes / kSlots);
      }
    }
    EXPECT_GT(nodes_of_row.size(), 29'000);
    EXPECT_LE(std::ranges::count_if(nodes_of_row, [](const auto& row) { return row.second.size() > 1; }),
              2 * nodes);
  }
}

// Saved states mean these very draws. If this fails, raise kOrderVersion and keep the old order for old
// states.
TEST(Schedule, ALargeMixtureWithBucketsIsFrozen) {
  ScheduleSettings settings;
  for (const std::uint64_t rows : {1'000'003, 70'001, 90}) {
    settings.streams.push_back(
        {order_settings_for(5, rows, rows << 16U, 48), order_settings_for(5, rows / 3, rows << 16U, 20)});
  }
  Changes changes = no_changes({5, 3, 1});
  changes.weights.set(1000, {1, 1, 1});
  changes.data.push_back({.step = 500, .epoch = 1, .sources = {1}});
  const Schedule schedule(settings, changes);
  RandomKey digest(0);
  for (std::int64_t step = 500; step < std::int64_t{1} << 50U; step += step / 3) {
    for (std::uint64_t slot = 0; slot < 20; ++slot) {
      const Schedule::Draw draw = schedule.draw(step, slot).value_or(Schedule::Draw{});
      digest = digest.with(schedule.bucket_at(step)).with(draw.source).with(draw.position);
    }
  }
  EXPECT_EQ(digest.bits(), 1485522492829245970U);
}

TEST(Stream, DrawsWithReplacementAreUniformWhateverTheSizes) {
  for (const Shuffle shuffle : {Shuffle::kLanes, Shuffle::kUniform}) {
    for (const std::uint64_t rows : {3, 7, 53}) {
      const Stream stream({.rows = rows, .global_batch_size = 5}, shuffle, true);
      std::vector<double> counts(rows);
      for (std::uint64_t draw = 0; draw < 2000 * rows; ++draw)
        ++counts.at(stream.position(draw / 5, draw % 5));
      EXPECT_THAT(counts, testing::Each(testing::DoubleNear(2000, 4 * std::sqrt(2000))));
      EXPECT_NE(std::ranges::min(counts), std::ranges::max(counts));
    }
  }
}

TEST(Stream, AUniformShuffleRepeatsNoRowAndLetsAnyTwoMeet) {
  const Stream stream({.rows = 23, .global_batch_size = 4}, Shuffle::kUniform, false);
  std::set<std::pair<std::uint64_t, std::uint64_t>> pairs;
  std::set<std::pair<std::uint64_t, std::uint64_t>> in_epochs;
  for (std::uint64_t turn = 0; turn < 2000; ++turn) {
    for (std::uint64_t slot = 0; slot < 4; ++slot) {
      ASSERT_TRUE(in_epochs.emplace(turn / 5, stream.position(turn, slot)).second);
      if (slot > 0) pairs.emplace(stream.position(turn, 0), stream.position(turn, slot));
    }
  }
  EXPECT_EQ(pairs.size(), 23 * 22);
}

TEST(Stream, TheFirstSubstitutesAreOfTheSameWindow) {
  const Stream stream({.rows = 8000, .global_batch_size = 4, .block_rows = 10, .window_blocks = 4},
                      Shuffle::kLanes, false);
  std::set<std::uint64_t> window;
  for (std::uint64_t turn = 80; turn < 120; ++turn) window.insert(stream.position(turn, 2));
  std::set<std::uint64_t> substitutes;
  for (std::uint64_t turn = 80; turn < 120; ++turn)
    substitutes.insert(stream.substitute(turn, 2, 1 + (turn % 6)));
  EXPECT_THAT(substitutes, testing::IsSubsetOf(window));
  EXPECT_GT(substitutes.size(), 15);
}

TEST(Changes, SkippedRunsJoinAndAreSteppedOver) {
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    Changes changes;
    std::vector<std::int64_t> left(100);
    std::iota(left.begin(), left.end(), 0);
    for (std::uint64_t run = 0; run < 6; ++run) {
      const auto first = static_cast<std::int64_t>(RandomKey(seed).with(run).below(50));
      const auto end = first + 1 + static_cast<std::int64_t>(RandomKey(run).with(seed).below(9));
      changes.skip(first, end);
      std::erase_if(left, [&](std::int64_t step) { return step >= first && step < end; });
    }
    const auto from = static_cast<std::int64_t>(seed % 30);
    for (std::int64_t count = 0; count < 30; ++count)
      ASSERT_EQ(changes.delivered_after(from, count), std::ranges::lower_bound(left, from)[count]) << seed;
  }
}

TEST(Buckets, HoldTheBudgetAndThePaddingOnAnySpreadOfDurations) {
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    std::vector<Ticks> durations(50 + RandomKey(seed).below(5000));
    DurationHistogram histogram;
    for (std::size_t i = 0; i < durations.size(); ++i) {
      const RandomKey key = RandomKey(seed).with(i);
      const double seconds =
          seed % 2 == 0 ? 0.3 + (30 * key.uniform()) : std::min(35.0, 4 * std::exp(key.normal()));
      histogram.add(durations[i] = static_cast<Ticks>(seconds * kTicksPerSecond));
    }
    const std::vector<Bucket> buckets =
        choose_buckets({&histogram, 1}, {.budget_s = 300, .padding = 0.08, .longest_crop_s = HUGE_VAL});
    double padded = 0;
    for (const Ticks duration : durations)
      padded += seconds_in(std::ranges::lower_bound(buckets, duration, {}, &Bucket::longest)->longest);
    EXPECT_GE(seconds_in(std::accumulate(durations.begin(), durations.end(), Ticks{0})), 0.9199 * padded)
        << seed;
    EXPECT_LT(buckets.size(), 30) << seed;
    for (const Bucket& bucket : buckets)
      EXPECT_LE(seconds_in(bucket.longest) * static_cast<double>(bucket.size), 300);
  }
}

}  // namespace
}  // namespace shardwave
