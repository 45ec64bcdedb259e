#include <gmock/gmock.h>

#include <numeric>

#include "shardwave/dataio/columns/rate.h"
#include "shardwave/dataio/core/random.h"
#include "shardwave/dataio/formats/memmap/memmap_column.h"
#include "shardwave/sharder/cache/node_cache.h"
#include "support/errors.h"
#include "support/files.h"

namespace shardwave {
namespace {

TEST(Memmap, ShrinkingWhileOpenIsAnError) {
  const test::TempFolder folder;
  test::write_file(folder / "a.bin", std::string(30'000, 'x'));
  const CountedColumn memmap =
      open_memmap_column(folder / "a.bin", {.dtype = DType::kUInt16, .shape = {5000}});
  memmap.column->read(2, local_storage());
  std::filesystem::resize_file(folder / "a.bin", 100);
  EXPECT_THAT(test::message_of<IoError>([&] { memmap.column->read(2, local_storage()); }),
              testing::HasSubstr("a.bin: changed"));
}

TEST(Memmap, RowsComeFromTheNodeCacheOnceFetched) {
  const test::TempFolder folder;
  test::write_file(folder / "a.bin", "abcdefghi");
  const CountedColumn memmap = open_memmap_column(folder / "a.bin", {.shape = {3}});
  const NodeCache cache(folder / "cache", local_storage(), {});
  const auto read_all = [&] {
    std::string all;
    for (const int row : {2, 0, 1}) all += text_of(memmap.column->read(row, cache).bytes());
    return all;
  };
  EXPECT_EQ(read_all(), "ghiabcdef");
  std::filesystem::resize_file(folder / "a.bin", 0);
  EXPECT_EQ(read_all(), "ghiabcdef");
}

TEST(Rate, AFractionIsRecoveredFromItsValue) {
  for (std::uint64_t seed = 0; seed < 20'000; ++seed) {
    const auto frames = static_cast<std::int64_t>(1 + RandomKey(seed).with("frames").below(200'000));
    const auto seconds = static_cast<std::int64_t>(1 + RandomKey(seed).with("seconds").below(5000));
    const Rate rate = rate_from_hz(Rate{frames, seconds}.hz()).value();
    ASSERT_EQ(rate.frames, frames / std::gcd(frames, seconds)) << seed;
    ASSERT_EQ(rate.seconds, seconds / std::gcd(frames, seconds)) << seed;
  }
}

}  // namespace
}  // namespace shardwave
