#include "shardwave/sharder/stage/stage.h"

#include <gmock/gmock.h>

#include <sstream>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/dataset.h"
#include "shardwave/dataio/io/temporary_names.h"
#include "shardwave/sharder/prepare/prepare.h"
#include "support/clips.h"
#include "support/errors.h"
#include "support/failing_disk.h"
#include "support/files.h"

namespace shardwave::test {
namespace {

using testing::HasSubstr;

std::map<std::string, std::string> staged_files(const std::filesystem::path& folder) {
  auto files = read_folder(folder);
  std::erase_if(files, [](const auto& file) { return file.first.starts_with(".shardwave-stage"); });
  return files;
}

class StageTest : public testing::Test {
 protected:
  /// The folder starts with another share in it, whose files have some of the same names.
  void fail_at_each_call() {
    const TempFolder undisturbed;
    stage(source, undisturbed.path(), options);
    const auto expected = staged_files(undisturbed.path());
    int call = 0;
    for (bool finished = false; !finished; ++call) {
      SCOPED_TRACE(call);
      const TempFolder local;
      stage(source, local.path(), {.node = Share{1, 3}});
      FailingDisk disk(call);
      finished = message_of<IoError>([&] {
                   stage(source, local.path(), options, disk);
                 }).find("No space left") == std::string::npos;
      disk.lose_power(local.path(), call % 2 == 0);
      if (finished || stamp_of(local / "done.txt")) {
        EXPECT_EQ(staged_files(local.path()), expected);
      }
      stage(source, local.path(), options);
      ASSERT_EQ(staged_files(local.path()), expected);
    }
    EXPECT_GT(call, 30);
  }

  TempFolder temp;
  std::string source = temp / "clips";
  std::vector<Clip> clips = save_noise_folder(source, 4, {300, 8000, 1}, 50);
  StageOptions options{.node = Share{0, 2}};
};

TEST_F(StageTest, AFailureAtAnyCallLeavesNoMarkerBesideAWrongFile) { fail_at_each_call(); }

TEST_F(StageTest, TheSameHoldsForShards) {
  prepare(source, temp / "packed", {});
  source = temp / "packed";
  fail_at_each_call();
}

TEST_F(StageTest, AFileThatIsLostAfterAFailureAtAnyCallIsCopiedAgainAndTheOthersAreKept) {
  stage(source, temp / "undisturbed", options);
  const auto expected = staged_files(temp / "undisturbed");
  for (int call = 0;; ++call) {
    SCOPED_TRACE(call);
    const TempFolder local;
    FailingDisk disk(call);
    const std::string fault = message_of<IoError>([&] { stage(source, local.path(), options, disk); });
    if (fault.find("No space left") == std::string::npos) break;
    std::filesystem::remove(local / expected.begin()->first);
    const auto listing = stamp_of(local / "files.jsonl");
    stage(source, local.path(), options);
    ASSERT_EQ(staged_files(local.path()), expected);
    EXPECT_TRUE(!listing || stamp_of(local / "files.jsonl") == listing);
    std::istringstream records(read_file(local / ".shardwave-stage/files.jsonl"));
    for (std::string line; std::getline(records, line);) {
      const Json record = Json::parse(line);
      if (record["name"] == "dataset.json") continue;
      EXPECT_EQ(record["xxh3"], to_hex(checksum(expected.at(record["name"]))));
    }
  }
}

TEST_F(StageTest, WhatTheFirstReleaseLeftOfAFileIsRemovedOnResuming) {
  stage(source, temp / "local", options);
  const auto expected = staged_files(temp / "local");
  for (const char* name : {"done.txt", "dataset.json", ".shardwave-stage/files.jsonl"})
    std::filesystem::remove(temp / "local" / name);
  std::filesystem::rename(temp / "local/files.jsonl", temp / "local/.files.jsonl.partial");
  stage(source, temp / "local", options);
  EXPECT_EQ(staged_files(temp / "local"), expected);
}

TEST_F(StageTest, FilesOfTheUserThatLookLikeAJobsAreLeftAlone) {
  const std::filesystem::path shard = temp / "local/mine-00007.audio.shard";
  write_file(shard, "mine");
  write_file(temporary_path(shard), "unfinished");
  FailingDisk disk(40);
  EXPECT_THROW(stage(source, temp / "local", {.node = Share{0, 1}}, disk), IoError);
  stage(source, temp / "local", options);
  EXPECT_EQ(read_file(shard), "mine");
  EXPECT_EQ(read_file(temporary_path(shard)), "unfinished");
}

TEST_F(StageTest, FreeSpaceIsCheckedFirst) {
  SmallDisk disk;
  EXPECT_THAT(message_of<IoError>([&] { stage(source, temp / "local", options, disk); }),
              HasSubstr("but its disk has 100 bytes free"));
  EXPECT_THAT(staged_files(temp / "local"), testing::IsEmpty());
  EXPECT_THAT(message_of<DataError>([&] { const Dataset staged(temp / "local"); }),
              HasSubstr("run the same `shardwave stage` again"));
}

TEST_F(StageTest, AShareThatAJobReadsIsReusedButNotReplaced) {
  stage(source, temp / "local", options);
  const Dataset reading(temp / "local");
  EXPECT_TRUE(stage(source, temp / "local", options).was_reused);
  EXPECT_THAT(message_of<IoError>([&] { stage(source, temp / "local", {.node = Share{0, 1}}); }),
              HasSubstr("a running job reads it"));
  EXPECT_EQ(read_all(*reading.audio().open(1, local_storage())), clips[1]);
}

}  // namespace
}  // namespace shardwave::test
