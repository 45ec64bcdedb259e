#include <fmt/core.h>
#include <gmock/gmock.h>

#include <thread>

#include "loaders/delivered.h"
#include "shardwave/dataio/core/byte_size.h"
#include "shardwave/dataio/io/noting_storage.h"
#include "shardwave/loaders/fetch/read_ahead.h"
#include "shardwave/loaders/loader.h"
#include "shardwave/sharder/cache/cache_folder.h"
#include "shardwave/sharder/cache/node_cache.h"
#include "shardwave/sharder/prepare/prepare.h"
#include "support/clips.h"
#include "support/errors.h"
#include "support/files.h"
#include "support/watched_storage.h"

namespace shardwave::test {
namespace {

constexpr int kFetchedRateHz = 48'000;
constexpr std::uint64_t kSecondBytes = std::uint64_t{2} * kFetchedRateHz;

/// Counts what a loader with a cache reads from its source.
class FetchingTest : public testing::Test {
 protected:
  /// The rows are links to one file, which saves making much noise.
  std::uint64_t make_rows(int count, double seconds) const {
    save_wav(temp / "noise.wav",
             noise({static_cast<std::int64_t>(seconds * kFetchedRateHz), kFetchedRateHz, 1}, 0));
    std::filesystem::create_directory(source);
    for (int row = 0; row < count; ++row)
      std::filesystem::create_hard_link(temp / "noise.wav", source + "/" + std::to_string(row) + ".wav");
    return Dataset(source).audio().stored_bytes();
  }

  static void run_epochs(Loader& loader, int epochs) {
    for (int epoch = 0; epoch < epochs; ++epoch) {
      while (loader.next()) {
      }
    }
  }

  /// The deadline only turns a hang into a failure.
  static bool comes_true(const std::function<bool()>& condition) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(2);
    while (!condition() && std::chrono::steady_clock::now() < deadline)
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    return condition();
  }

  TempFolder temp;
  std::string source = temp / "clips";
  WatchedStorage origin;
  LoaderOptions options{
      .global_batch_size = 4, .seconds = 1, .cache_dir = temp / "cache", .storage = &origin};
};

TEST_F(FetchingTest, TheSecondEpochOfWholeRowsReadsNothingFromTheSource) {
  const std::uint64_t bytes = make_rows(103, 1);
  Loader loader(source, options);
  run_epochs(loader, 1);
  const std::uint64_t first_epoch = origin.bytes;
  EXPECT_EQ(first_epoch, bytes);
  run_epochs(loader, 3);
  EXPECT_EQ(origin.bytes, first_epoch);
}

TEST_F(FetchingTest, LongRowsAreCompletedWhileNoBatchIsWanted) {
  const std::uint64_t bytes = make_rows(8, 200);
  Loader loader(source, options);
  loader.next();
  // Crops that went to memory are read once more.
  ASSERT_TRUE(comes_true([&] { return origin.bytes >= bytes; }));
  const auto has_all = [&] {
    const NodeCache cache(options.cache_dir, local_storage());
    const NotingStorage noting(local_storage());
    for (std::uint64_t row = 0; row < 8; ++row) loader.dataset().audio().will_read(row, noting);
    return cache.seems_to_have(noting.ranges());
  };
  ASSERT_TRUE(comes_true(has_all));
  origin.bytes = 0;
  Loader later(source, options);
  for (int step = 0; step < 1000; ++step) later.next_endless();
  EXPECT_EQ(origin.bytes, 0);
}

TEST_F(FetchingTest, OverlappingRangesOfAFileAreReadOnce) {
  make_rows(1, 10);
  const Cell whole{.file = temp / "noise.wav", .size = 500'000};
  const ReadAhead memory(origin, origin);
  const auto held =
      memory.fetch({{whole, 100'000, 200'000}, {whole, 0, 4096}, {whole, 0, 200'000}, {whole, 400'000, 10}});
  for (const auto& [offset, size] : {std::pair(0, 300'000), {5000, 100}, {400'000, 10}})
    EXPECT_EQ(memory.open(whole)->read_text(offset, size),
              local_storage().open(whole)->read_text(offset, size));
  EXPECT_EQ(origin.reads, 2);
  EXPECT_EQ(origin.bytes, 300'010);
}

TEST_F(FetchingTest, FetchingAheadBeginsAgainWhereAWarmCacheEnds) {
  make_rows(6000, 0.05);
  options = {
      .global_batch_size = 4, .cache_dir = temp / "cache", .storage = &origin, .shuffle = Shuffle::kUniform};
  {
    Loader warming(source, options);
    for (int step = 0; step < 1000; ++step) warming.next();
  }
  std::atomic<int> under_way = 0;
  std::atomic<bool> were_many = false;
  origin.before_read = [&](std::uint64_t) {
    if (++under_way > 2) were_many = true;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    --under_way;
  };
  options.threads = 1;
  Loader loader(source, options);
  run_epochs(loader, 1);
  EXPECT_TRUE(were_many);
}

TEST_F(FetchingTest, NoRowIsCompletedWhileABatchWaitsForTheSource) {
  make_rows(64, 600);
  std::atomic<int> crops = 0;
  std::atomic<int> larger = 0;
  std::atomic<bool> is_open = false;
  origin.before_read = [&](std::uint64_t size) {
    if (size > 2 * kSecondBytes) {
      ++larger;
    } else if (++crops == 40) {
      is_open.wait(false);
    }
  };
  Loader loader(source, options);
  while (crops < 40 || loader.wait(std::chrono::milliseconds(600))) {
    if (loader.wait({})) loader.next();
  }
  EXPECT_EQ(larger, 0);
  is_open = true;
  is_open.notify_all();
}

TEST_F(FetchingTest, TheFirstBatchWaitsOnlyForItsCrops) {
  make_rows(16, 60);
  std::atomic<bool> has_batch = false;
  origin.before_read = [&](std::uint64_t) {
    if (origin.reads >= 4) has_batch.wait(false);
  };
  options.io_threads = 1;
  Loader loader(source, options);
  EXPECT_EQ(loader.next_endless().size, 4);
  EXPECT_LT(origin.bytes, 8 * kSecondBytes);
  has_batch = true;
  has_batch.notify_all();
}

TEST_F(FetchingTest, ASlowSourceGetsManyReadsAtOnceButNoMoreThanIoThreads) {
  make_rows(64, 600);
  for (const auto& cache_dir : {std::filesystem::path(), temp / "cache"}) {
    std::atomic<int> under_way = 0;
    std::atomic<int> most = 0;
    origin.before_read = [&](std::uint64_t) {
      const int now = ++under_way;
      for (int seen = most; seen < now && !most.compare_exchange_weak(seen, now);) {
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
      --under_way;
    };
    options.cache_dir = cache_dir;
    options.io_threads = 40;
    Loader loader(source, options);
    for (int step = 0; step < 150; ++step) loader.next_endless();
    EXPECT_EQ(most, 40);
  }
}

TEST_F(FetchingTest, WithoutACacheNeighbouringRowsOfASlowSourceShareAReadAndAreTheSame) {
  make_rows(1, 1000);
  prepare(source, temp / "packed", {.segment_seconds = 0.025});
  options = {.global_batch_size = 64};
  Loader plain(temp / "packed", options);
  origin.before_read = [](std::uint64_t) { std::this_thread::sleep_for(std::chrono::milliseconds(2)); };
  options.storage = &origin;
  Loader slow(temp / "packed", options);
  for (int step = 0; step < 600; ++step)
    ASSERT_TRUE(
        std::ranges::equal(slow.next_endless()["audio"].bytes(), plain.next_endless()["audio"].bytes()));
  EXPECT_LT(origin.reads, 600 * 64 / 3);
}

TEST_F(FetchingTest, WhatIsFetchedAheadIntoMemoryIsBoundedAlsoWhereRowsRepeatTheirFiles) {
  make_rows(8, 20);
  std::string lines;
  for (int row = 0; row < 400'000; ++row)
    lines += fmt::format(R"({{"path": "clips/{}.wav", "offset": {}, "duration": 10}})"
                         "\n",
                         row % 8, row % 10);
  write_file(temp / "rows.jsonl", lines);
  origin.before_read = [](std::uint64_t) { std::this_thread::sleep_for(std::chrono::milliseconds(5)); };
  options.cache_dir.clear();
  options.seconds = 10;
  constexpr std::uint64_t kSteps = 400;
  constexpr std::uint64_t kUsedBytes = kSteps * 4 * 10 * kSecondBytes;
  {
    Loader loader(temp / "rows.jsonl", options);
    for (std::uint64_t step = 0; step < kSteps; ++step) loader.next();
    for (std::uint64_t before = 0; std::exchange(before, origin.bytes) != origin.bytes;)
      std::this_thread::sleep_for(std::chrono::milliseconds(300));
  }
  EXPECT_GT(origin.bytes, kUsedBytes);
  EXPECT_LT(origin.bytes, kUsedBytes + (300 << 20));
}

TEST_F(FetchingTest, EachOfFourNodesFetchesLittleMoreThanItsQuarter) {
  make_rows(9001, 0.02);
  prepare(source, temp / "packed", {});
  const std::uint64_t bytes = Dataset(temp / "packed").audio().stored_bytes();
  options.global_batch_size = 64;
  options.seconds = 0.01;
  options.world_size = 4;
  for (int node = 0; node < 4; ++node) {
    options.rank = node;
    options.cache_dir = temp / ("node" + std::to_string(node));
    origin.bytes = 0;
    Loader loader(temp / "packed", options);
    run_epochs(loader, 3);
    EXPECT_GT(origin.bytes, bytes / 5);
    EXPECT_LT(origin.bytes, bytes / 4 * 101 / 100);
  }
}

TEST_F(FetchingTest, NodesFetchOnlyTheirShareOfAFilteredMixtureAndOfBuckets) {
  Corpus corpus(temp / "corpus", 42);
  for (std::size_t row = 42; row < 3360; ++row) {
    create_hard_link(corpus.file(row % 42), corpus.file(row));
    corpus.lines += Corpus::line_of(row);
  }
  corpus.grow(0);
  const std::vector<LoaderSource> mixture{{corpus.open(), 3, {"lang=de"}},
                                          {corpus.open(), 1, {"label=1", "lang=en"}}};
  std::uint64_t kept_bytes = 0;
  for (std::size_t row = 0; row < 42; ++row)
    kept_bytes += row % 3 == 0 || row % 7 == 1 ? 80 * file_size(corpus.file(row)) : 0;
  for (const int nodes : {3, 5}) {
    for (LoaderOptions chosen :
         {LoaderOptions{.global_batch_size = 5, .seconds = 0.01},
          LoaderOptions{.global_batch_seconds = 2, .batch_multiple = 5, .bucket_padding = 0.3}}) {
      chosen.storage = &origin;
      chosen.world_size = nodes;
      origin.bytes = 0;
      for (int node = 0; node < nodes; ++node) {
        const TempFolder cache;
        chosen.rank = node;
        chosen.cache_dir = cache.path();
        Loader loader(mixture, chosen);
        run_epochs(loader, 3);
      }
      EXPECT_GT(origin.bytes, kept_bytes * 9 / 10);

      EXPECT_LT(origin.bytes, kept_bytes * 11 / 10) << nodes << " " << chosen.seconds.has_value();
    }
  }
}

TEST_F(FetchingTest, LongRowsInASmallCacheCostLittleMoreThanTheirCrops) {
  const std::uint64_t bytes = make_rows(16, 60);
  options.crops_per_row = 8;
  options.cache_limit = bytes / 4;
  Loader loader(source, options);
  run_epochs(loader, 3);
  EXPECT_LT(origin.bytes, kSecondBytes * 3 * 16 * 8 * 3 / 2);
  EXPECT_LE(cache_status(options.cache_dir).bytes, options.cache_limit);
}

TEST_F(FetchingTest, ACacheOfHalfTheDataSavesNearlyHalfOfEachLaterEpoch) {
  const std::uint64_t bytes = make_rows(400, 4);
  options.seconds = 4;
  options.cache_limit = bytes / 2;
  Loader loader(source, options);
  run_epochs(loader, 2);
  origin.bytes = 0;
  run_epochs(loader, 2);
  // Evicting what was used longest ago would fetch 85% of each epoch.
  EXPECT_LT(origin.bytes, 2 * bytes * 70 / 100);
}

TEST_F(FetchingTest, ALimitThatIsTooSmallIsRefusedWithOneThatServes) {
  make_rows(200, 3);
  options.cache_limit = 1'000'000;
  const std::string message = message_of<UsageError>([&] { const Loader loader(source, options); });
  const std::size_t start = message.find("raise it to ") + 12;
  ASSERT_THAT(message, testing::HasSubstr("MB at least"));
  EXPECT_FALSE(std::filesystem::exists(options.cache_dir));
  options.cache_limit = parse_bytes(message.substr(start, message.find(" at least") - start), "the limit");
  Loader loader(source, options);
  run_epochs(loader, 1);
  EXPECT_LT(origin.bytes, kSecondBytes * 200 * 3 / 2);
  EXPECT_LE(cache_status(options.cache_dir).bytes, options.cache_limit);
}

}  // namespace
}  // namespace shardwave::test
