#include "shardwave/sharder/prepare/prepare.h"

#include <gmock/gmock.h>

#include "shardwave/dataio/dataset.h"
#include "shardwave/dataio/io/folders.h"
#include "shardwave/sharder/job/job.h"
#include "support/clips.h"
#include "support/errors.h"
#include "support/failing_disk.h"
#include "support/files.h"

namespace shardwave::test {
namespace {

using testing::HasSubstr;

class PrepareTest : public testing::Test {
 protected:
  /// Stops a `prepare` at one call and cuts the power. Returns whether it had finished before that.
  bool prepare_until(int good_calls, bool renames_survive, const std::filesystem::path& out) const {
    FailingDisk disk(good_calls);
    const std::string fault = message_of<IoError>([&] { prepare(source, out, options, disk); });
    disk.lose_power(out, renames_survive);
    return fault.find("No space left") == std::string::npos;
  }

  TempFolder temp;
  std::string source = temp / "clips";
  std::vector<Clip> clips = save_noise_folder(source, 8, {300, 8000, 2}, 50);
  PrepareOptions options{.val_fraction = 0.3, .shard_bytes = 5000};
};

TEST_F(PrepareTest, AFailureAtAnyCallLeavesAWholeDatasetOrNoneAndTheSameCommandCuresIt) {
  options.shard_bytes = 9000;
  for (const auto& [encoding, renames_survive] :
       {std::pair(Encoding::kPcm16, false), {Encoding::kPcm16, true}, {Encoding::kHdf5, true}}) {
    options.encoding = encoding;
    const TempFolder undisturbed;
    prepare(source, undisturbed.path(), options);
    const auto expected = read_folder(undisturbed.path());
    int call = 0;
    for (bool finished = false; !finished; ++call) {
      SCOPED_TRACE(call);
      const TempFolder out;
      finished = prepare_until(call, renames_survive, out.path());
      auto left = read_folder(out.path());
      if (finished || left.contains("dataset.json")) {
        std::erase_if(left, [](const auto& file) { return file.first.starts_with(".shardwave-unfinished"); });
        EXPECT_EQ(left, expected);
      } else if (!left.empty()) {
        EXPECT_THAT(message_of<DataError>([&] { const Dataset dataset(out.path()); }),
                    HasSubstr("run the same `shardwave prepare` again"));
      }
      prepare(source, out.path(), options);
      ASSERT_EQ(read_folder(out.path()), expected);
    }
    EXPECT_GT(call, 30);
  }
}

TEST_F(PrepareTest, AnAppendThatFailsAtAnyCallLeavesTheOldRowsOrAll) {
  options.append = true;
  prepare(source, temp / "old", options);
  const std::uint64_t old_rows = Dataset(temp / "old").rows();
  save_noise_folder(source + "/more", 3, {200, 8000, 1}, 1);
  std::filesystem::copy(temp / "old", temp / "undisturbed");
  prepare(source, temp / "undisturbed", options);
  const std::uint64_t all_rows = Dataset(temp / "undisturbed").rows();
  ASSERT_GT(all_rows, old_rows);
  bool finished = false;
  for (int call = 0; !finished; ++call) {
    SCOPED_TRACE(call);
    const TempFolder out;
    std::filesystem::copy(temp / "old", out.path());
    finished = prepare_until(call, call % 2 == 0, out.path());
    EXPECT_THAT(Dataset(out.path()).rows(), testing::AnyOf(old_rows, all_rows));
    prepare(source, out.path(), options);
    ASSERT_EQ(read_folder(out.path()), read_folder(temp / "undisturbed"));
  }
}

TEST_F(PrepareTest, FreeSpaceIsCheckedFirst) {
  SmallDisk disk;
  EXPECT_THAT(message_of<IoError>([&] { prepare(source, temp / "out", options, disk); }),
              HasSubstr("more, but its disk has 100 bytes free"));
  EXPECT_EQ(names_in(temp / "out"), std::vector<std::string>{".shardwave-unfinished"});
}

TEST_F(PrepareTest, TwoAtOnceCannotWriteOneFolder) {
  const auto rival = [&](const auto&) {
    EXPECT_THAT(message_of<IoError>([&] { prepare(source, temp / "out", options); }),
                HasSubstr("another `prepare` is writing here"));
  };
  Job job(real_file_system(), temp / "out", {});
  EXPECT_EQ(job.run({.divide = [] { return Division{.parts = {{.count = 1}}}; }, .write = rival}), 1U);
}

}  // namespace
}  // namespace shardwave::test
