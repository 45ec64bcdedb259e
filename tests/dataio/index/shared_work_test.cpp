#include "shardwave/dataio/index/shared_work.h"

#include <fcntl.h>
#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <future>
#include <string>
#include <thread>
#include <vector>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/index/build_lock.h"
#include "support/files.h"

namespace shardwave::test {
namespace {

using namespace std::chrono_literals;

/// Item `number` has the key `first_key + number`, and that key's text for its result.
struct CountedWork {
  TempFolder source;
  std::atomic<std::uint64_t> calls = 0;

  WorkRequest request(std::uint64_t count, std::uint64_t first_key = 1) {
    return {.source = source.path(),
            .kind = "test-1",
            .items = {first_key, count, [first_key](std::uint64_t number) { return first_key + number; }},
            .work = [this, first_key](std::uint64_t number) {
              ++calls;
              return std::to_string(first_key + number);
            }};
  }

  std::filesystem::path journal() const {
    return workplace_of({.source = source.path(), .kind = "test-1"}, {}).shelf.journal();
  }
};

void expect_results(const SharedWork& work, std::uint64_t count, std::uint64_t first_key = 1) {
  std::uint64_t seen = 0;
  work.for_each_result([&](std::uint64_t number, std::string_view result) {
    EXPECT_EQ(number, seen++);
    EXPECT_EQ(result, std::to_string(first_key + number));
  });
  EXPECT_EQ(seen, count);
}

TEST(SharedWork, EachItemIsDoneOnceByAllWhoShareIt) {
  CountedWork counted;
  const SharedWork early(counted.request(5000), {});
  EXPECT_EQ(early.result(77), "78");
  {
    std::vector<std::jthread> others(4);
    for (std::jthread& other : others)
      other = std::jthread([&] { SharedWork(counted.request(5000), {}).do_range(0, 5000); });
  }
  expect_results(early, 5000);
  EXPECT_EQ(counted.calls, 5000U);
}

TEST(SharedWork, ResultsOutliveAChangeOfTheList) {
  CountedWork counted;
  SharedWork(counted.request(100), {}).do_range(0, 100);
  expect_results(SharedWork(counted.request(100, 11), {}), 100, 11);
  EXPECT_EQ(counted.calls, 110U);
}

TEST(SharedWork, NoDamageToTheJournalMakesAResultWrong) {
  CountedWork counted;
  SharedWork(counted.request(6), {}).do_range(0, 6);
  const std::string intact = read_file(counted.journal());
  for (std::size_t at = 0; at < 240; ++at) {
    SCOPED_TRACE(at);
    write_file(counted.journal(), intact);
    flip_byte(counted.journal(), at);
    expect_results(SharedWork(counted.request(6), {}), 6);
    write_file(counted.journal(), intact.substr(0, at));
    expect_results(SharedWork(counted.request(6), {}), 6);
  }
}

TEST(SharedWork, TheClaimOfOneWhoStandsStillIsTakenOver) {
  CountedWork counted;
  WorkRequest request = counted.request(50);
  request.patience = 20ms;
  const SharedWork work(request, {});
  work.result(0);
  const File stuck(counted.journal(), O_RDWR);
  ASSERT_TRUE(stuck.lock({}, 10, 5));
  work.help({});
  EXPECT_EQ(counted.calls, 45U);
  work.do_range(0, 50);
  EXPECT_EQ(counted.calls, 50U);
}

TEST(BuildLock, OthersWaitWhileTheBuilderGetsOnAndPassOneWhoStandsStill) {
  const TempFolder folder;
  constexpr auto kPatience = 1s;
  std::atomic<bool> has_passed = false;
  const BuildLock building(folder / "lock", {.patience = kPatience});
  std::future<void> other = std::async(std::launch::async, [&] {
    const BuildLock waiting(folder / "lock",
                            {.patience = kPatience, .on_standstill = [&] { has_passed = true; }});
  });
  for (int i = 0; i < 200; ++i) std::this_thread::sleep_for(kPatience / 100.0);
  EXPECT_FALSE(has_passed);
  other.get();
  EXPECT_TRUE(has_passed);
}

}  // namespace
}  // namespace shardwave::test
