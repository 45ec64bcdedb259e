#include <malloc.h>

#include <condition_variable>
#include <latch>
#include <mutex>
#include <set>
#include <thread>

#include "loaders/delivered.h"
#include "shardwave/dataio/arrays/npy_writer.h"
#include "shardwave/dataio/core/cpu_quota.h"
#include "shardwave/loaders/abandon.h"
#include "shardwave/loaders/options/ranks.h"
#include "shardwave/sharder/prepare/prepare.h"
#include "support/watched_storage.h"

namespace shardwave::test {
namespace {

using namespace std::chrono_literals;

class RunningTest : public testing::Test {
 protected:
  TempFolder temp;
  Corpus corpus{temp / "clips", 40};
  WatchedStorage origin;
  LoaderOptions options{.global_batch_size = 8, .seconds = 0.05, .storage = &origin};
};

TEST_F(RunningTest, SlowReadsWaitTogetherAndNeverOnTheThreadThatDecodes) {
  prepare(corpus.folder / "rows.jsonl", temp / "flac", {.encoding = Encoding::kFlac});
  for (const Dataset& dataset : {corpus.open(), Dataset(temp / "flac")}) {
    for (const std::filesystem::path& cache : {std::filesystem::path(), temp / "cache"}) {
      std::mutex mutex;
      std::condition_variable changed;
      std::set<std::thread::id> readers;
      std::atomic<std::thread::id> decoder;
      origin.before_read = [&](std::uint64_t) {
        std::this_thread::sleep_for(2ms);  // Only reads that have to wait are made ahead.
        std::unique_lock lock(mutex);
        readers.insert(std::this_thread::get_id());
        changed.notify_all();
        ASSERT_TRUE(changed.wait_for(lock, 2min, [&] { return readers.size() > 1; })) << "it reads alone";
      };
      options.allocate = [&](std::size_t) {
        decoder = std::this_thread::get_id();
        return nullptr;
      };
      options.threads = 1;
      options.cache_dir = cache;
      Job({{dataset}}, options).take(10);
      EXPECT_GT(readers.size(), 1) << dataset.source() << cache;
      EXPECT_FALSE(readers.contains(decoder)) << dataset.source() << cache;
    }
  }
}

TEST_F(RunningTest, AStallNamesItsStageAndFileAndTheBatchComesAfterAll) {
  const Slots expected = Job(corpus.alone(), options).take(1);
  std::latch release(1);
  origin.before_read = [&](std::uint64_t) { release.wait(); };
  // It has no timeout, which a busy machine could reach within the shortest wait.
  Loader patient(corpus.alone(), options);
  EXPECT_FALSE(patient.wait(1ms));
  std::string warnings;
  options.observer.warn = [&](std::string_view text) { warnings += text; };
  options.stall_seconds = 0.01;
  options.timeout_seconds = 0.05;
  Loader loader(corpus.alone(), options);
  const auto says_where =
      testing::ContainsRegex(R"(clips/[0-9]+\.wav: no batch for .* s, while fetching this)");
  // On a busy machine the first timeout may come before any thread has begun.
  std::string message;
  for (int i = 0; i < 200 && !testing::Value(warnings, says_where); ++i)
    message = message_of<IoError>([&] { loader.next(); });
  EXPECT_THAT(warnings, says_where);
  EXPECT_THAT(message, says_where);
  release.count_down();
  Slots slots;
  while (slots.empty()) message_of<IoError>([&] { slots = take_slots(loader, 1); });
  EXPECT_EQ(slots, expected);
}

TEST_F(RunningTest, AReadThatHangsDoesNotHoldUpTheBatchesAfterASeek) {
  std::latch stuck(1);
  std::latch release(1);
  std::atomic<bool> is_first = true;
  origin.before_read = [&](std::uint64_t) {
    if (!is_first.exchange(false)) return;
    stuck.count_down();
    release.wait();
  };
  Loader loader(corpus.alone(), options);
  loader.wait(0ms);
  stuck.wait();
  loader.seek(50);
  EXPECT_EQ(loader.next_endless().step, 50);
  release.count_down();
}

TEST(FinishOrAbandon, LeavesBehindOnlyWorkThatHangs) {
  EXPECT_TRUE(finish_or_abandon([] {}, 10min));
  const auto release = std::make_shared<std::latch>(2);
  EXPECT_FALSE(finish_or_abandon([release] { release->arrive_and_wait(); }, 1ms));
  release->arrive_and_wait();
}

TEST_F(RunningTest, TimingsCountEachStageThatRan) {
  options.gain_db = {-3, 3};
  options.dtypes["audio"] = DType::kFloat16;
  Loader loader(corpus.alone(), options);
  take_slots(loader, 5);
  const LoaderTimings timings = loader.timings();
  EXPECT_EQ(timings.batches, 5);
  EXPECT_EQ(timings.rows, 40);
  EXPECT_GE(timings.source_bytes, 40 * 400);
  EXPECT_THAT(
      (std::vector{timings.fetch_s, timings.decode_s, timings.augment_s, timings.convert_s, timings.wait_s}),
      testing::Each(testing::Gt(0)));
}

TEST_F(RunningTest, BuffersAreUsedAgainOrComeFromTheCaller) {
  Loader loader(corpus.alone(), options);
  std::set<const std::byte*> buffers;
  for (int step = 0; step < 100; ++step) buffers.insert(loader.next_endless()["audio"].bytes().data());
  EXPECT_LE(buffers.size(), options.prefetch_batches + 2);

  std::shared_ptr<std::byte> own = allocate_bytes(sizeof(float) * 8 * 2 * 200);
  const std::byte* address = own.get();
  options.allocate = [&](std::size_t) { return std::exchange(own, nullptr); };
  EXPECT_EQ(Loader(corpus.alone(), options).next_endless()["audio"].bytes().data(), address);
}

TEST_F(RunningTest, MemoryInUseIsTheSameAfterManyMoreBatches) {
  write_file(temp / "rows.npy", npy_header(DType::kInt64, {50, 2}) + std::string(800, '\0'));
  for (const std::filesystem::path& cache : {std::filesystem::path(), temp / "cache"}) {
    Loader loader({{Dataset(temp / "rows.npy")}, {Dataset(temp / "rows.npy")}},
                  {.batch_size = 1, .cache_dir = cache});
    const auto in_use_after = [&](int steps) {
      while (steps-- > 0) loader.next_endless();
      return mallinfo2().uordblks;
    };
    const std::size_t before = in_use_after(3000);
    if (before == 0) GTEST_SKIP() << "this allocator keeps no count";
    EXPECT_LT(in_use_after(20'000), before + 300'000) << cache;
  }
}

TEST(CpuQuota, IsTheLeastOfAllLevelsInEitherVersion) {
  const TempFolder root;
  EXPECT_EQ(cpu_quota(root.path()), std::nullopt);
  write_file(root / "proc/self/cgroup", "0::/slurm/job_7/step_0\n");
  write_file(root / "sys/fs/cgroup/slurm/job_7/step_0/cpu.max", "max 100000\n");
  EXPECT_EQ(cpu_quota(root.path()), std::nullopt);
  write_file(root / "sys/fs/cgroup/cpu.max", "1600000 100000\n");
  write_file(root / "sys/fs/cgroup/slurm/job_7/cpu.max", "550000 100000\n");
  EXPECT_EQ(cpu_quota(root.path()), 6);
  write_file(root / "proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n");
  write_file(root / "sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  write_file(root / "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "300000\n");
  EXPECT_EQ(cpu_quota(root.path()), 3);
}

TEST(Launchers, SrunCountsOnlyWithinAStepAndTorchrunComesFirst) {
  const auto ranks_with = [](const std::map<const char*, const char*>& variables) {
    for (const auto& [name, value] : variables) ::setenv(name, value, 1);
    const Ranks ranks = ranks_from_any_launcher();
    for (const auto& [name, value] : variables) ::unsetenv(name);
    return ranks;
  };
  EXPECT_THAT(ranks_with({{"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "8"}}), testing::FieldsAre(0, 1, 1));
  std::map<const char*, const char*> step{{"SLURM_PROCID", "9"},
                                          {"SLURM_STEP_NUM_TASKS", "12"},
                                          {"SLURM_NODEID", "2"},
                                          {"SLURM_STEP_TASKS_PER_NODE", "4(x2),3,1"}};
  EXPECT_THAT(ranks_with(step), testing::FieldsAre(9, 12, 3));
  step.insert({{"RANK", "5"}, {"WORLD_SIZE", "24"}, {"LOCAL_WORLD_SIZE", "2"}});
  EXPECT_THAT(ranks_with(step), testing::FieldsAre(5, 24, 2));
  ::setenv("MASTER_ADDR", "127.0.0.1", 1);
  EXPECT_EQ(ranks_on_this_node(8), 8);
  ::unsetenv("MASTER_ADDR");
  EXPECT_EQ(ranks_on_this_node(8), 1);
}

}  // namespace
}  // namespace shardwave::test
