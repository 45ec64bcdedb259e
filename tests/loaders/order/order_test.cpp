#include "shardwave/loaders/order/order.h"

#include <gmock/gmock.h>

#include <cmath>
#include <map>
#include <set>
#include <vector>

#include "shardwave/dataio/core/permutation.h"

namespace shardwave {
namespace {

OrderSettings random_settings(std::uint64_t seed) {
  const RandomKey key(seed);
  const std::uint64_t batch = 1 + key.with(0).below(40);
  return {.seed = seed,
          .rows = batch + key.with(1).below(1500),
          .global_batch_size = batch,
          .block_rows = 1 + key.with(2).below(20),
          .window_blocks = 1 + key.with(3).below(8)};
}

std::vector<std::uint64_t> epoch_rows(const Order& order, std::uint64_t epoch) {
  std::vector<std::uint64_t> rows;
  for (std::uint64_t i = 0; i < order.steps_per_epoch(); ++i) {
    for (std::uint64_t slot = 0; slot < order.settings().global_batch_size; ++slot) {
      rows.push_back(order.row((epoch * order.steps_per_epoch()) + i, slot));
    }
  }
  return rows;
}

TEST(Permute, IsABijectionOfAnySize) {
  for (std::uint64_t count = 1; count < 300; ++count) {
    std::set<std::uint64_t> images;
    for (std::uint64_t i = 0; i < count; ++i) images.insert(permute(i, count, RandomKey(count)));
    ASSERT_EQ(images.size(), count);
    ASSERT_EQ(*images.rbegin(), count - 1);
  }
}

TEST(Order, NoRowRepeatsWithinAnEpoch) {
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    const Order order(random_settings(seed));
    const std::vector<std::uint64_t> rows = epoch_rows(order, seed % 5);
    const std::set<std::uint64_t> distinct(rows.begin(), rows.end());
    ASSERT_EQ(distinct.size(), rows.size()) << seed;
    ASSERT_LT(*distinct.rbegin(), order.settings().rows) << seed;
    ASSERT_LT(order.settings().rows - rows.size(), order.settings().global_batch_size) << seed;
  }
}

TEST(Order, TheDroppedRowsChangeByEpoch) {
  for (std::uint64_t seed = 0; seed < 30; ++seed) {
    const Order order(random_settings(seed));
    std::set<std::uint64_t> seen;
    for (std::uint64_t epoch = 0; epoch < 16; ++epoch) {
      for (const std::uint64_t row : epoch_rows(order, epoch)) seen.insert(row);
    }
    ASSERT_EQ(seen.size(), order.settings().rows) << seed;
  }
}

TEST(Order, ADatasetSmallerThanABatchIsUsedEvenly) {
  const Order order({.seed = 3, .rows = 7, .global_batch_size = 16});
  std::map<std::uint64_t, int> uses;
  for (std::uint64_t epoch = 0; epoch < 7; ++epoch) {
    for (const std::uint64_t row : epoch_rows(order, epoch)) ++uses[row];
  }
  EXPECT_THAT(uses, testing::AllOf(testing::SizeIs(7), testing::Each(testing::Pair(testing::Lt(7U), 16))));
}

TEST(Order, ANodeKeepsToItsShareOverEpochs) {
  const Order order(order_settings_for(1, 20'011, std::uint64_t{20'011} * 100'000, 32));
  std::set<std::uint64_t> blocks;
  for (std::uint64_t step = 0; step < 3 * order.steps_per_epoch(); ++step) {
    for (std::uint64_t slot = 8; slot < 16; ++slot)
      blocks.insert(order.row(step, slot) / order.settings().block_rows);
  }
  EXPECT_LT(static_cast<double>(blocks.size() * order.settings().block_rows), 1.01 * 20'011 / 4);
}

TEST(Order, BatchesOfSortedDataAreAsMixedAsAUniformShuffle) {
  constexpr std::uint64_t kRows = 100'000;
  constexpr std::uint64_t kBatch = 64;
  const auto entropy = [](const auto& row_of) {
    double sum = 0;
    for (std::uint64_t step = 0; step < 200; ++step) {
      std::map<std::uint64_t, double> shares;
      for (std::uint64_t slot = 0; slot < kBatch; ++slot)
        shares[row_of(step, slot) * 50 / kRows] += 1.0 / kBatch;
      for (const auto& share : shares) sum -= share.second * std::log(share.second);
    }
    return sum;
  };
  const Order order(order_settings_for(0, kRows, kRows * 30'000, kBatch));
  EXPECT_GT(entropy([&](auto step, auto slot) { return order.row(step, slot); }),
            0.95 * entropy([](auto step, auto slot) { return RandomKey(step).with(slot).below(kRows); }));
}

TEST(Order, CropsReachBothEndsOfARowAndNoFurther) {
  std::set<std::int64_t> starts;
  for (std::uint64_t step = 0; step < 200; ++step)
    starts.insert(start_up_to(104 - 100, crop_key(0, step, 0)));
  EXPECT_THAT(starts, testing::ElementsAre(0, 1, 2, 3, 4));
  EXPECT_EQ(start_up_to(99 - 100, crop_key(0, 5, 0)), 0);
}

// Saved states mean these very rows. If this fails, raise kOrderVersion and keep the old order for old
// states.
TEST(Order, VersionOneIsFrozen) {
  const Order order(order_settings_for(42, 1'000'003, std::uint64_t{1} << 36U, 48));
  const std::vector<std::uint64_t> rows{order.row(0, 0), order.row(1, 47), order.row(1'000'000'000, 7)};
  EXPECT_THAT(rows, testing::ElementsAre(547391, 852550, 510488));
  EXPECT_EQ(start_up_to(1'000'000 - 48'000, crop_key(42, 9, 3)), 118106);
}

}  // namespace
}  // namespace shardwave
