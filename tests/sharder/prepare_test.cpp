#include "shardwave/sharder/prepare.h"

#include <gmock/gmock.h>

#include "shardwave/dataio/dataset.h"
#include "shardwave/sharder/pack/pack_job.h"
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
  prepare(source, temp / "undisturbed", options);
  const auto expected = read_folder(temp / "undisturbed");
  for (const bool renames_survive : {false, true}) {
    int call = 0;
    for (bool finished = false; !finished; ++call) {
      SCOPED_TRACE(call);
      const TempFolder out;
      finished = prepare_until(call, renames_survive, out.path());
      auto left = read_folder(out.path());
      if (finished || left.contains("dataset.json")) {
        std::erase_if(left, [](const auto& file) { return file.first.starts_with(".shardwave-unfinished"); });
        EXPECT_EQ(left, expected);
      } else {
        EXPECT_THAT(message_of<DataError>([&] { const Dataset dataset(out.path()); }),
                    HasSubstr("run the same `shardwave prepare` again"));
      }
      prepare(source, out.path(), options);
      ASSERT_EQ(read_folder(out.path()), expected);
    }
    EXPECT_GT(call, 30);
  }
}

TEST_F(PrepareTest, TwoAtOnceCannotWriteOneFolder) {
  PackJob job(real_file_system(), temp / "out", {});
  job.begin({}, {}, [] { return Plan{.rows = {{}}, .parts = {{.rows = 1}}}; });
  job.claim({});
  EXPECT_THAT(message_of<IoError>([&] { prepare(source, temp / "out", options); }),
              HasSubstr("another `prepare` is writing here"));
}

}  // namespace
}  // namespace shardwave::test
