#include "shardwave/loaders/order/order.h"

#include <gmock/gmock.h>

#include <algorithm>

#include "scale/sparse_data.h"
#include "support/files.h"
#include "support/watched_storage.h"

namespace shardwave::test {
namespace {

constexpr std::uint64_t kBeyond32Bits = 10'000'000'019;

class ManyRows : public testing::TestWithParam<std::uint64_t> {};

TEST_P(ManyRows, ComeOnceAmongAllRanksAndFromEverywhere) {
  const TempFolder folder;
  const std::uint64_t rows = GetParam();
  const Workload workload = SparseData{folder.path(), rows, 16}.memmap();
  const Dataset dataset(workload.sources[0]);
  const auto steps = static_cast<std::int64_t>(rows) / kSlots;
  // Far enough for the step itself to pass 32 bits.
  const std::int64_t first = 100'000 * steps;
  std::vector<std::uint64_t> drawn;
  LoaderOptions options = workload.options;
  for (options.rank = 0; *options.rank < kRanks; ++*options.rank) {
    const Loader loader(dataset, options);
    ASSERT_EQ(loader.steps_per_epoch(), steps);
    for (const std::int64_t step : {first, first + 1, first + 2, first + (steps / 2), first + steps - 1}) {
      for (const PlannedCrop& crop : loader.plan(step)) drawn.push_back(crop.row.value_or(rows));
    }
  }
  std::ranges::sort(drawn);
  ASSERT_EQ(drawn.size(), 5 * kSlots);
  EXPECT_EQ(std::ranges::adjacent_find(drawn), drawn.end());
  EXPECT_LT(drawn.back(), rows);
  for (std::size_t tenth = 1; tenth < 10; ++tenth) {
    EXPECT_NEAR(static_cast<double>(drawn[drawn.size() * tenth / 10]) / static_cast<double>(rows),
                0.1 * static_cast<double>(tenth), 0.02);
  }
}

INSTANTIATE_TEST_SUITE_P(Of, ManyRows, testing::Values(1'000'000'000, kBeyond32Bits));

TEST(BillionRows, NeighbouringLanesRepeatNoRowAndKeepToTheirRowsOverEpochs) {
  const Order order(order_settings_for(7, 1'000'000'000, 16'000'000'000'000, kSlots));
  const std::uint64_t steps = order.steps_per_epoch();
  const auto distinct = [](std::vector<std::uint64_t> rows) {
    std::ranges::sort(rows);
    return rows.size() - std::ranges::unique(rows).size();
  };
  std::vector<std::uint64_t> rows;
  for (std::uint64_t step = 0; step < 2 * steps; ++step) {
    for (const std::uint64_t slot : {kSlots - 2, kSlots - 1}) rows.push_back(order.row(step, slot));
    if (step + 1 == steps) {
      EXPECT_EQ(distinct(rows), 2 * steps);
    }
  }
  // Each of the two lanes has a spare row at most, and their outer edge moves by one.
  EXPECT_LE(distinct(rows), (2 * steps) + 3);
}

TEST(RowsBeyond32Bits, AreReadFromTheirOwnPlaceThroughTheCache) {
  const TempFolder folder;
  const SparseData data{folder.path(), kBeyond32Bits, 16};
  Workload workload = data.memmap();
  constexpr std::int64_t kStep = 5'000'000'000;
  constexpr int kRank = 700;
  std::vector<std::uint64_t> rows;
  for (const PlannedCrop& crop : workload.open(kRank).plan(kStep)) {
    const std::uint64_t row = rows.emplace_back(crop.row.value_or(0));
    File(folder / "codes", O_WRONLY).write(row * data.row_bytes(), record_bytes(row));
  }
  ASSERT_GT(std::ranges::max(rows), std::uint64_t{1} << 32U);

  const WatchedStorage source;
  workload.options.storage = &source;
  workload.options.cache_dir = folder / "cache";
  workload.options.cache_limit = 30'000'000;
  Loader loader = workload.open(kRank);
  loader.seek(kStep);
  const Batch batch = loader.next_endless();
  for (std::size_t i = 0; i < rows.size(); ++i) {
    EXPECT_EQ(batch["row"].values<std::int64_t>()[i], rows[i]);
    EXPECT_TRUE(
        std::ranges::equal(batch["codes"].bytes().subspan(i * data.row_bytes(), 8), record_bytes(rows[i])));
  }
  EXPECT_LT(source.bytes, 30'000'000);
  EXPECT_NEAR(static_cast<double>(loader.cache_sizes().whole_share) * kRanks /
                  static_cast<double>(data.rows * data.row_bytes()),
              1.1, 0.1);
}

}  // namespace
}  // namespace shardwave::test
