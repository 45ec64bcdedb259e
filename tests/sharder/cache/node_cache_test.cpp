#include "shardwave/sharder/cache/node_cache.h"

#include <gmock/gmock.h>

#include <cerrno>
#include <thread>

#include "sharder/cache/cached_cells.h"
#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/io/retrying_storage.h"
#include "support/errors.h"

namespace shardwave::test {
namespace {

using testing::HasSubstr;

/// Sizes on both sides of a piece, a page and a batch.
// NOLINTNEXTLINE(misc-multiple-inheritance): the second base is data that other tests use alone.
class NodeCacheTest : public testing::Test, protected CachedCells {
 protected:
  NodeCacheTest() : CachedCells({1, 16'384, 3, 16'383, 16'385, 200'000, 7, 4'300'000, 131'072, 999}) {}
  static constexpr std::size_t kLarge = 7;
};

TEST_F(NodeCacheTest, ALaterJobNeedsNoSource) {
  EXPECT_TRUE(reads_all(NodeCache(folder, origin), 0));
  write_file(source, "");
  const NodeCache later(folder, origin);
  EXPECT_TRUE(reads_all(later, 1));
  for (std::size_t i = 0; i < cells.size(); ++i) later.fetch({whole(i)}, {});
  EXPECT_EQ(later.fetched_bytes(), 0);
}

TEST_F(NodeCacheTest, RanksThatRaceFetchEachByteOnce) {
  origin.before_read = [](std::uint64_t) { std::this_thread::sleep_for(std::chrono::milliseconds(1)); };
  const NodeCache first(folder, origin);
  const NodeCache second(folder, origin);
  {
    std::vector<std::jthread> threads(6);
    for (std::uint64_t i = 0; i < threads.size(); ++i) {
      threads[i] = std::jthread([&, i] {
        const NodeCache& cache = i % 2 == 0 ? first : second;
        if (i % 3 == 0) cache.fetch({whole(5), whole(kLarge)}, {});
        EXPECT_TRUE(reads_all(cache, i / 4));
      });
    }
  }
  EXPECT_GE(origin.bytes, bytes);
  EXPECT_LT(origin.bytes, bytes + kPieceBytes);  // The pieces' checksums.
}

TEST_F(NodeCacheTest, NeighboursAreFetchedInOneRead) {
  const NodeCache cache(folder, origin);
  cache.fetch({whole(3), whole(0), whole(5), whole(1), whole(4), whole(2), whole(0)}, {});
  for (std::size_t i = 0; i < 6; ++i) EXPECT_TRUE(reads_whole_cell(cache, i));
  EXPECT_EQ(origin.reads, 1);
}

TEST_F(NodeCacheTest, AMissFetchesOnlyItsPieces) {
  const NodeCache cache(folder, origin);
  EXPECT_EQ(cache.open(cells[kLarge])->read_text(100 * kPieceBytes, 10),
            contents[kLarge].substr(100 * kPieceBytes, 10));
  EXPECT_EQ(origin.bytes, kPieceBytes + 8);
}

TEST_F(NodeCacheTest, ADamagedPieceIsFetchedAgain) {
  const NodeCache cache(folder, origin);
  cache.fetch({whole(5)}, {});
  flip_byte(folder / "shardwave-cache-v1/pages-0", 100'000);
  origin.bytes = 0;
  EXPECT_TRUE(reads_whole_cell(cache, 5));
  EXPECT_TRUE(reads_whole_cell(cache, 5));
  EXPECT_EQ(origin.bytes, kPieceBytes + 8);
}

TEST_F(NodeCacheTest, DamageToAnyFileCostsOnlyAnotherFetch) {
  std::uint64_t seed = 0;
  for (const char* name : {"pages-0", "pages-1", "slots", "index", "readers"}) {
    for (const bool cut : {false, true}) {
      SCOPED_TRACE(name);
      const NodeCache cache(folder, origin, {.limit_bytes = 20'000'000});
      EXPECT_TRUE(reads_all(cache, ++seed));
      const auto file = folder / "shardwave-cache-v1" / name;
      std::string content = read_file(file);
      for (std::size_t i = 0; i < 40; ++i)
        content.at(RandomKey(seed).with(i).below(content.size())) = static_cast<char>(scramble(i));
      write_file(file, content.substr(0, cut ? RandomKey(seed).below(content.size()) : content.size()));
      EXPECT_TRUE(reads_all(cache, seed));
      origin.bytes = 0;
      EXPECT_TRUE(reads_all(cache, seed));
      EXPECT_EQ(origin.bytes, 0);
    }
  }
}

TEST_F(NodeCacheTest, ADamagedSourceIsReportedAndNeverKept) {
  const NodeCache cache(folder, origin);
  for (const std::size_t i : {std::size_t{2}, kLarge}) {
    flip_byte(source, cells[i].offset + 1);
    for (int attempt = 0; attempt < 2; ++attempt) {
      EXPECT_THAT(message_of<DataError>([&] { cache.open(cells[i])->read_text(0, 1); }),
                  HasSubstr("checksum"));
    }
    flip_byte(source, cells[i].offset + 1);
  }
  EXPECT_TRUE(reads_all(cache, 0));
}

TEST_F(NodeCacheTest, AFileRewrittenInPlaceIsFetchedAgain) {
  const NodeCache cache(folder, origin);
  for (const char* text : {"first", "other"}) {
    write_file(temp / "clip", text);
    const Cell cell{.file = temp / "clip", .size = 5, .stamp = settled_stamp_of(temp / "clip")};
    EXPECT_EQ(cache.open(cell)->read_text(0, 5), text);
  }
}

TEST_F(NodeCacheTest, OnlyTransientErrorsAreTriedAgainAndNotForEver) {
  int code = ESTALE;
  int failures_left = 7;
  origin.before_read = [&](std::uint64_t) {
    if (failures_left-- > 0) throw_system_error("far.shard", "read", code);
  };
  std::vector<std::string> warnings;
  const RetryingStorage retrying(origin,
                                 {.warn = [&](std::string_view text) { warnings.emplace_back(text); }}, {});
  const NodeCache cache(folder, retrying);
  EXPECT_TRUE(reads_whole_cell(cache, 0));
  EXPECT_THAT(warnings, testing::ElementsAre(HasSubstr("trying again")));
  failures_left = 8;
  EXPECT_THAT(message_of<IoError>([&] { reads_whole_cell(cache, 1); }), HasSubstr("far.shard: cannot read"));
  code = EACCES;
  failures_left = 1;
  EXPECT_THAT(message_of<IoError>([&] { reads_whole_cell(cache, 1); }), HasSubstr("Permission denied"));
}

TEST_F(NodeCacheTest, ClearWaitsForJobsAndSparesOtherFiles) {
  {
    const NodeCache cache(folder, origin, {.limit_bytes = 9'000'000});
    EXPECT_TRUE(reads_all(cache, 0));
    EXPECT_EQ(cache_status(folder).limit_bytes, 9'000'000);
    EXPECT_THAT(message_of<IoError>([&] { clear_cache(folder); }),
                HasSubstr("a running job uses this cache"));
  }
  write_file(folder / "shardwave-cache-v1/notes", "mine");
  EXPECT_FALSE(cache_status(folder).in_use);
  EXPECT_EQ(cache_status(folder).limit_bytes, std::nullopt);
  EXPECT_GT(clear_cache(folder), bytes);
  EXPECT_EQ(cache_status(folder).bytes, 0);
  EXPECT_EQ(read_file(folder / "shardwave-cache-v1/notes"), "mine");
  EXPECT_TRUE(reads_all(NodeCache(folder, origin), 0));
}

}  // namespace
}  // namespace shardwave::test
