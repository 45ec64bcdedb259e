#include <gmock/gmock.h>
#include <grp.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>

#include "sharder/cache/cached_cells.h"
#include "shardwave/dataio/core/error.h"
#include "support/failing_disk.h"

namespace shardwave::test {
namespace {

/// Runs `work` in a child process, whose exit status is 0 if it returns true.
template <class Work>
pid_t in_child(const Work& work) noexcept {
  const pid_t child = ::fork();
  if (child == 0) ::_exit(work() ? 0 : 1);
  return child;
}

int status_of(pid_t child) {
  int status = -1;
  ::waitpid(child, &status, 0);
  return status;
}

TEST(CacheFaults, ADiskThatFailsAtAnyWriteCostsNoWrongByteAndNeedsNoCleaning) {
  const CachedCells data({5, 300'000, 40'000, 200'000, 150'000});
  const std::uint64_t limit = NodeCache::limit_for(5 * kPageBytes);
  int call = 0;
  for (bool has_failed = true; has_failed; ++call) {
    SCOPED_TRACE(call);
    std::filesystem::remove_all(data.folder);
    std::vector<std::string> warnings;
    FailingDisk disk(call);
    {
      const Observer observer{.warn = [&](std::string_view text) { warnings.emplace_back(text); }};
      const NodeCache cache(data.folder, data.origin, {limit, observer}, disk);
      cache.fetch({data.whole(1), data.whole(2)}, {1, 5});
      EXPECT_TRUE(data.reads_all(cache, 0));
    }
    has_failed = !warnings.empty();
    EXPECT_LE(warnings.size(), 1U);
    EXPECT_THAT(warnings, testing::Each(testing::HasSubstr("No space left")));
    if (call % 2 == 0) disk.lose_power(data.folder, true);

    const NodeCache next(data.folder, data.origin, {limit});
    EXPECT_TRUE(data.reads_all(next, 1));
    const NodeCache::Hold held = next.fetch({data.whole(1)}, {});
    EXPECT_TRUE(data.reads_whole_cell(next, 1));
    data.origin.bytes = 0;
    EXPECT_TRUE(data.reads_whole_cell(next, 1));
    EXPECT_EQ(data.origin.bytes, 0);
    EXPECT_LE(data.cache_bytes(), limit);
  }
  EXPECT_GT(call, 20);
}

TEST(CacheFaults, TwoHundredKillsAmongFourProcesses) {
  std::vector<std::uint64_t> sizes(60);
  for (std::size_t i = 0; i < sizes.size(); ++i)
    sizes[i] = 1 + RandomKey(i).below(i % 2 == 0 ? 3000 : 600'000);
  const CachedCells data(sizes);
  const std::uint64_t limit = data.bytes / 3;
  const auto start = [&](std::uint64_t seed) {
    return in_child([&] {
      const NodeCache cache(data.folder, data.origin, {limit - (seed % 3 * kSlotBytes)});
      for (std::int64_t step = 0;; ++step) {
        const RandomKey key = RandomKey(seed).with(static_cast<std::uint64_t>(step));
        const std::size_t i = key.below(sizes.size());
        cache.announce(seed, step);
        const NodeCache::Hold held =
            step % 2 == 0 ? cache.fetch({data.whole(i)}, {seed, step + 9}) : NodeCache::Hold();
        if (!data.reads_some_range(cache, i, key.with(2))) return false;
      }
    });
  };
  const auto kill = [](pid_t child) {
    ::kill(child, SIGKILL);
    EXPECT_EQ(status_of(child), SIGKILL) << "it ended by itself, on a wrong byte or an error";
  };
  std::array children{start(1), start(2), start(3), start(4)};
  for (std::uint64_t round = 5; round < 201; ++round) {
    std::this_thread::sleep_for(std::chrono::microseconds(RandomKey(round).below(15'000)));
    pid_t& child = children.at(RandomKey(round).with(1).below(children.size()));
    kill(child);
    child = start(round);
  }
  // On a busy machine, the short lives so far may have read little.
  for (int waits = 0; waits < 12'000 && data.cache_bytes() <= limit / 2; ++waits)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  std::ranges::for_each(children, kill);

  EXPECT_GT(data.cache_bytes(), limit / 2);
  EXPECT_LE(data.cache_bytes(), limit);
  EXPECT_FALSE(cache_status(data.folder).in_use);
  const NodeCache after(data.folder, data.origin);
  EXPECT_TRUE(data.reads_all(after, 0));
  data.origin.bytes = 0;
  EXPECT_TRUE(data.reads_all(after, 1));
  EXPECT_EQ(data.origin.bytes, 0);
}

TEST(CacheFaults, TwoUsersOfOneGroupShareIt) {
  if (::geteuid() != 0) GTEST_SKIP() << "only root can act as two users";
  const CachedCells data({200'000, 300'000});
  ::chmod(data.temp.path().c_str(), 0777);
  ::chmod(data.source.c_str(), 0644);
  const auto fetched_as = [&](uid_t user, std::size_t cell, bool fetches) {
    return status_of(in_child([&] {
      ::umask(0077);
      if (::setgroups(0, nullptr) != 0 || ::setgid(60'100) != 0 || ::setuid(user) != 0) return false;
      return data.reads_whole_cell(NodeCache(data.folder, data.origin), cell) &&
             (data.origin.bytes > 0) == fetches;
    }));
  };
  EXPECT_EQ(fetched_as(60'001, 0, true), 0);
  EXPECT_EQ(fetched_as(60'002, 0, false), 0);
  EXPECT_EQ(fetched_as(60'002, 1, true), 0);
  EXPECT_EQ(fetched_as(60'001, 1, false), 0);
}

}  // namespace
}  // namespace shardwave::test
