#include "shardwave/sharder/cache/node_cache.h"

#include <gmock/gmock.h>
#include <sys/resource.h>

#include <csignal>
#include <thread>
#include <vector>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/random.h"
#include "support/errors.h"
#include "support/files.h"

namespace shardwave {
namespace {

namespace fs = std::filesystem;

/// One file of cells of many sizes, on both sides of the cache's piece size.
class NodeCacheTest : public testing::Test {
 protected:
  void SetUp() override {
    for (const std::uint64_t size :
         {1U, 65'536U, 3U, 65'535U, 65'537U, 200'000U, 7U, 4'300'000U, 131'072U, 999U}) {
      const std::uint64_t offset = bytes.size();
      while (bytes.size() < offset + size) bytes += static_cast<char>(scramble(bytes.size()));
      cells.push_back({.file = folder / "source",
                       .offset = offset,
                       .size = size,
                       .checksum = checksum(std::string_view(bytes).substr(offset)),
                       .address = {.column = 1, .cells_before = cells.size(), .bytes_before = offset}});
    }
    test::write_file(folder / "source", bytes);
  }

  void expect_right_bytes(const Storage& storage, std::uint64_t seed) const {
    for (std::size_t i = 0; i < cells.size(); ++i) {
      const Cell& cell = cells[(i + seed) % cells.size()];
      const std::uint64_t start = RandomKey(seed).with(i).below(cell.size);
      const std::uint64_t size = 1 + RandomKey(seed).with(start).below(cell.size - start);
      EXPECT_TRUE(storage.open(cell)->read_text(start, size) == bytes.substr(cell.offset + start, size))
          << cell.size;
      EXPECT_TRUE(storage.open(cell)->read_text(0, cell.size) == bytes.substr(cell.offset, cell.size))
          << cell.size;
    }
  }

  fs::path segment() const {
    return fs::directory_iterator(*fs::directory_iterator(folder / "cache"))->path();
  }

  test::TempFolder folder;
  std::string bytes;
  std::vector<Cell> cells;
};

TEST_F(NodeCacheTest, ALaterJobNeedsNoSource) {
  expect_right_bytes(NodeCache(folder / "cache", local_storage()), 0);
  test::write_file(folder / "source", "");
  const NodeCache later(folder / "cache", local_storage());
  expect_right_bytes(later, 1);
  EXPECT_EQ(later.fetched_bytes(), 0);
}

TEST_F(NodeCacheTest, RanksThatRaceFetchEachCellOnce) {
  const NodeCache first(folder / "cache", local_storage());
  const NodeCache second(folder / "cache", local_storage());
  {
    std::vector<std::jthread> threads;
    threads.reserve(6);
    for (std::uint64_t i = 0; i < 6; ++i)
      threads.emplace_back([&, i] { expect_right_bytes(i % 2 == 0 ? first : second, i / 4); });
  }
  EXPECT_EQ(first.fetched_bytes() + second.fetched_bytes(), bytes.size());
}

TEST_F(NodeCacheTest, DamageCostsOnlyAnotherFetch) {
  const NodeCache cache(folder / "cache", local_storage());
  expect_right_bytes(cache, 0);
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    const std::uint64_t offset = RandomKey(seed).below(fs::file_size(segment()));
    if (seed % 3 == 0) {
      fs::resize_file(segment(), offset);
    } else {
      test::flip_byte(segment(), offset);
    }
    const std::uint64_t before = cache.fetched_bytes();
    expect_right_bytes(cache, seed);
    EXPECT_GT(cache.fetched_bytes(), before);
  }
}

TEST_F(NodeCacheTest, ADamagedSourceIsReportedAndNeverKept) {
  const NodeCache cache(folder / "cache", local_storage());
  const Cell& large = cells[7];
  test::flip_byte(folder / "source", large.offset + large.size - 1);
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_THAT(test::message_of<DataError>([&] { cache.open(large)->read_text(0, 10); }),
                testing::HasSubstr("checksum"));
  }
  test::flip_byte(folder / "source", large.offset + large.size - 1);
  expect_right_bytes(cache, 0);
}

TEST_F(NodeCacheTest, AFileRewrittenInPlaceIsFetchedAgain) {
  const NodeCache cache(folder / "cache", local_storage());
  for (const char* text : {"first", "other"}) {
    test::write_file(folder / "clip", text);
    const Cell cell{.file = folder / "clip", .size = 5, .stamp = settled_stamp_of(folder / "clip")};
    EXPECT_EQ(cache.open(cell)->read_text(0, 5), text);
  }
}

TEST_F(NodeCacheTest, AFullDiskGivesOneWarningAndTheRightBytes) {
  std::vector<std::string> warnings;
  const NodeCache cache(folder / "cache", local_storage(),
                        {.warn = [&](std::string_view text) { warnings.emplace_back(text); }});
  rlimit before{};
  ::getrlimit(RLIMIT_FSIZE, &before);
  const rlimit small{.rlim_cur = 300'000, .rlim_max = before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ::setrlimit(RLIMIT_FSIZE, &small);
  expect_right_bytes(cache, 0);
  ::setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
  EXPECT_THAT(warnings, testing::ElementsAre(testing::HasSubstr("takes no more data")));
}

}  // namespace
}  // namespace shardwave
