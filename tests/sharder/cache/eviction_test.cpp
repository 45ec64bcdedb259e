#include <gtest/gtest.h>

#include "sharder/cache/cached_cells.h"

namespace shardwave::test {
namespace {

/// Each cell fills one page exactly.
// NOLINTNEXTLINE(misc-multiple-inheritance): the second base is data that other tests use alone.
class EvictionTest : public testing::Test, protected CachedCells {
 protected:
  EvictionTest() : CachedCells(std::vector<std::uint64_t>(40, 100'000)) {
    for (std::uint64_t i = 0; i < cells.size(); ++i) cells[i].address = {.column = i + 1};
  }

  static CacheOptions with_room_for(std::uint64_t pages) {
    return {NodeCache::limit_for(pages * kPageBytes)};
  }

  /// Those that can be read without the source, which are found without changing the cache.
  std::vector<std::size_t> kept() const {
    const CacheFolder files(folder, real_file_system());
    const PageTable table(files, std::nullopt);
    std::vector<std::size_t> found;
    for (std::size_t i = 0; i < cells.size(); ++i) {
      if (table.guess({i + 1, 0}, 1)) found.push_back(i);
    }
    return found;
  }
};

TEST_F(EvictionTest, WhatIsNeededLatestGoesFirst) {
  const NodeCache cache(folder, origin, with_room_for(3));
  cache.announce(7, 10);
  std::size_t i = 0;
  for (const std::int64_t next_step : {50, 90, 20, 70, 30}) cache.fetch({whole(i++)}, {7, next_step});
  EXPECT_EQ(kept(), (std::vector<std::size_t>{0, 2, 4}));
  cache.announce(7, 21);  // The use at step 20 never came.
  cache.fetch({whole(5)}, {7, 60});
  EXPECT_EQ(kept(), (std::vector<std::size_t>{0, 4, 5}));
}

TEST_F(EvictionTest, JobsAreComparedByTheirOwnStepsAndADeadOneNeedsNothing) {
  const NodeCache young(folder, origin, with_room_for(2));
  young.announce(1, 0);
  {
    const NodeCache old(folder, origin);
    old.announce(2, 1000);
    old.fetch({whole(0)}, {2, 1010});
    young.fetch({whole(1)}, {1, 20});
    young.fetch({whole(2)}, {1, 30});
    EXPECT_EQ(kept(), (std::vector<std::size_t>{0, 2}));
  }
  young.fetch({whole(3)}, {1, 40});
  EXPECT_EQ(kept(), (std::vector<std::size_t>{2, 3}));
}

TEST_F(EvictionTest, WhatIsHeldOutlastsAnotherJobsFlood) {
  const NodeCache holder(folder, origin, with_room_for(4));
  const NodeCache flooder(folder, origin);
  NodeCache::Hold held = holder.fetch({whole(0), whole(1)}, {});
  holder.fetch({whole(1)}, {});  // A second pin that ends must not end the first.
  for (std::size_t i = 2; i < cells.size(); ++i) {
    EXPECT_TRUE(reads_whole_cell(i % 2 == 0 ? flooder : holder, i));
    EXPECT_LE(cache_bytes(), with_room_for(4).limit_bytes);
  }
  origin.bytes = 0;
  EXPECT_TRUE(reads_whole_cell(holder, 0) && reads_whole_cell(holder, 1));
  EXPECT_EQ(origin.bytes, 0);
  held.clear();
  const NodeCache::Hold others = flooder.fetch({whole(4), whole(5), whole(6), whole(7)}, {});
  EXPECT_EQ(kept(), (std::vector<std::size_t>{4, 5, 6, 7}));
}

TEST_F(EvictionTest, WithAllRoomHeldReadsGoToTheSource) {
  const NodeCache cache(folder, origin, with_room_for(2));
  const NodeCache::Hold held = cache.fetch({whole(0), whole(1), whole(2)}, {});
  EXPECT_TRUE(reads_all(cache, 0));
  EXPECT_EQ(kept(), (std::vector<std::size_t>{0, 1}));
}

TEST_F(EvictionTest, ASmallerLimitShrinksTheCacheOnceItsEndIsFree) {
  const NodeCache large(folder, origin);
  EXPECT_TRUE(reads_all(large, 0));
  NodeCache::Hold held = large.fetch({whole(35)}, {});
  const NodeCache small(folder, origin, with_room_for(3));
  small.fetch({whole(0)}, {});
  EXPECT_EQ(kept().size(), 36U);
  held.clear();
  large.fetch({whole(0)}, {});
  EXPECT_EQ(kept(), (std::vector<std::size_t>{0, 1, 2}));
  EXPECT_LE(cache_bytes(), with_room_for(3).limit_bytes);
  EXPECT_TRUE(reads_all(small, 0));
}

}  // namespace
}  // namespace shardwave::test
