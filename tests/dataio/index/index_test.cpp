#include <gmock/gmock.h>
#include <sys/mman.h>

#include <filesystem>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/index/index_writer.h"
#include "support/errors.h"
#include "support/files.h"

namespace shardwave::test {
namespace {

constexpr std::uint64_t kCount = 10'000;

File write_index(const std::filesystem::path& path) {
  std::string bytes;
  IndexWriter writer(path.parent_path(), {}, [&](Bytes piece) { bytes += text_of(piece); });
  for (std::uint64_t i = 0; i < kCount; ++i) writer.section("numbers").add(i);
  writer.finish(Json::object());
  write_file(path, bytes);
  return File::open_regular(path);
}

TEST(Index, ShrinkingWhileMappedIsAnErrorThatSparesOtherIndexes) {
  const TempFolder folder;
  const Index other(write_index(folder / "other.index"));
  const std::uint64_t size = std::filesystem::file_size(folder / "other.index");
  for (const std::uint64_t left : {std::uint64_t{0}, size / 2, size - 1}) {
    SCOPED_TRACE(left);
    const Index index(write_index(folder / "cut.index"));
    const auto numbers = index.records<std::uint64_t>("numbers");
    ASSERT_EQ(numbers[kCount - 1], kCount - 1);
    std::filesystem::resize_file(folder / "cut.index", left);
    for (const std::uint64_t position : {kCount - 1, std::uint64_t{0}}) {
      EXPECT_THAT(message_of<IoError>([&] { return numbers[position]; }),
                  testing::HasSubstr("cut.index: this index was cut short"));
    }
    EXPECT_EQ(other.records<std::uint64_t>("numbers")[7], 7U);
  }
}

/// Maps an index, and then reads past the end of a file that is none.
int fault_elsewhere() {
  const volatile char* mapped = nullptr;
  std::optional<Index> index;
  {
    const TempFolder folder;
    const File file = write_index(folder / "a.index");
    index.emplace(file);
    const File empty = File::temporary(folder.path());
    mapped = static_cast<char*>(::mmap(nullptr, 1, PROT_READ, MAP_SHARED, empty.descriptor(), 0));
  }
  return *mapped;
}

// A sanitizer's handler comes before ours, and exits in its own way.
bool ended_badly(int status) { return status != 0; }

TEST(IndexDeathTest, ABusErrorElsewhereStillEndsTheProcess) {
  EXPECT_EXIT(fault_elsewhere(), ended_badly, "");
}

}  // namespace
}  // namespace shardwave::test
