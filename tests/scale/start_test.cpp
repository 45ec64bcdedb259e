#include <gmock/gmock.h>

#include <atomic>
#include <cstdlib>
#include <new>

#include "scale/sparse_data.h"
#include "shardwave/sharder/prepare/steps.h"
#include "support/errors.h"
#include "support/files.h"

namespace {
std::atomic<std::uint64_t> allocated_bytes = 0;
std::atomic<std::uint64_t> allocations = 0;
}  // namespace

// All forms that are paired with these, since AddressSanitizer would otherwise take some of them.
[[gnu::noinline]] void* operator new(std::size_t size, const std::nothrow_t& /*unused*/) noexcept {
  allocated_bytes += size;
  ++allocations;
  return std::malloc(size == 0 ? 1 : size);
}
[[gnu::noinline]] void* operator new(std::size_t size) {
  if (void* memory = operator new(size, std::nothrow)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }

namespace shardwave::test {
namespace {

constexpr std::uint64_t kFrames = 16;

struct Work {
  std::uint64_t allocated_bytes = 0;
  std::uint64_t read_bytes = 0;
  std::uint64_t progress_reports = 0;
};

std::uint64_t bytes_read_by_this_process() {
  std::string name;
  std::uint64_t bytes = 0;
  std::ifstream("/proc/self/io") >> name >> bytes;
  return bytes;
}

/// All that a rank does before its threads start, when it resumes in a later epoch.
Work work_of_start(Workload workload) {
  std::atomic<std::uint64_t> reports = 0;
  workload.options.observer.progress = [&](const Progress&) { ++reports; };
  const Work before{allocated_bytes, bytes_read_by_this_process()};
  Loader loader = workload.open(kRanks - 1);
  loader.seek((3 * loader.steps_per_epoch()) - 1);
  loader.load_state_dict(loader.state_dict());
  EXPECT_FALSE(loader.plan(loader.step()).empty());
  EXPECT_GT(loader.cache_sizes().least, 0);
  return {allocated_bytes - before.allocated_bytes, bytes_read_by_this_process() - before.read_bytes,
          reports};
}

class Start : public testing::TestWithParam<WorkloadKind> {};

TEST_P(Start, TakesNoMoreWorkForMoreRows) {
  // What a shard's look-up allocates depends on the thread that happens to make it. With few shards, that
  // stays far within the margin.
  constexpr std::uint64_t kShards = 10;
  const TempFolder folder;
  const auto work_for = [&](std::uint64_t rows) {
    Workload workload = GetParam().make({folder / std::to_string(rows), rows, kFrames, kShards});
    workload.options.cache_dir = folder / "cache";
    workload.open(0);
    return work_of_start(workload);
  };
  // A byte for each further row would pass the margins.
  const Work few = work_for(20'000);
  const Work many = work_for(GetParam().has_index ? 100'000 : 10'000'000'000);
  EXPECT_GT(few.allocated_bytes, 0);
  EXPECT_LT(many.allocated_bytes, few.allocated_bytes + 20'000);
  EXPECT_LT(many.read_bytes, few.read_bytes + 4000);
  EXPECT_EQ(many.progress_reports, 0);
}

INSTANTIATE_TEST_SUITE_P(Of, Start, testing::ValuesIn(kWorkloadKinds),
                         [](const auto& kind) { return kind.param.name; });

TEST(Weights, TakeNoMoreWorkForMoreEarlierChanges) {
  const TempFolder folder;
  Workload workload = SparseData{folder.path(), 100, kFrames}.memmap();
  workload.sources.resize(16, workload.sources[0]);
  workload.options = {.global_batch_size = 8, .world_size = 1};
  Loader loader = workload.open(0);
  std::vector<std::uint64_t> work;
  for (std::int64_t step = 0; step < 200; ++step) {
    std::vector<double> weights(16, 1);
    weights[step % 2] = 2;
    const std::uint64_t before = allocations;
    loader.seek(step);
    loader.set_weights(weights);
    EXPECT_EQ(loader.plan(step).size(), 8);
    work.push_back(allocations - before);
  }
  EXPECT_LE(work[199], work[9] + 20);
}

TEST(Waveforms, OfOneShapeAreSummedUpFromTheFirst) {
  const TempFolder folder;
  const SparseData data{folder.path(), 10'000'000'000, kFrames};
  Json column = data.codes();
  column.update({{"shape", {8, kFrames}}, {"time_axis", 1}});
  const Dataset dataset(data.describe("audio", {{"columns", {{"audio", column}}}}));
  const AudioSummary& summary = dataset.audio().summary();
  EXPECT_DOUBLE_EQ(summary.seconds, 3.2e9);
  EXPECT_THAT(summary.sample_rates_hz, testing::ElementsAre(testing::Pair(50, data.rows)));
  EXPECT_THAT(summary.channels, testing::ElementsAre(testing::Pair(8, data.rows)));
  EXPECT_THAT(summary.codecs, testing::ElementsAre(testing::Pair("uint16", data.rows)));
}

TEST(ExcludedRows, AreReadAgainWhenTheirListChanges) {
  const TempFolder folder;
  const Workload workload = SparseData{folder.path(), 20'000, kFrames}.excluding();
  const auto kept = [&] { return workload.open(0).state_dict()["sources"][0]["kept_rows"]; };
  EXPECT_EQ(kept(), 18'000);
  write_file(workload.options.exclude, "7\n8\n");
  EXPECT_EQ(kept(), 19'998);
  write_file(workload.options.exclude, "7\n7\n");
  EXPECT_EQ(kept(), 19'999);
}

TEST(Shards, AreFewHoweverLargeTheData) {
  EXPECT_EQ(usual_part_bytes(1e12), 0x1p30);
  for (const double bytes : {5e12, 1.6e14, 1e16}) EXPECT_DOUBLE_EQ(bytes / usual_part_bytes(bytes), 4096);
}

TEST(LongJson, KeepsItsObjectsAndItsLimitOfDepth) {
  Json list = Json::array();
  for (int i = 0; i < 5000; ++i) list.push_back({{"rows", i}, {"inner", {{"a", {1, 2}}}}});
  const std::string text = to_text({{"shards", list}});
  EXPECT_EQ(parse_json("/* comment */" + text, "file").at("shards"), list);
  const auto within = [&](std::size_t depth) {
    return std::string(depth, '[') + text + std::string(depth, ']');
  };
  EXPECT_NO_THROW(parse_json(within(123), "file"));
  EXPECT_THAT(message_of<DataError>([&] { parse_json(within(124), "file"); }), testing::HasSubstr("nested"));
}

}  // namespace
}  // namespace shardwave::test
