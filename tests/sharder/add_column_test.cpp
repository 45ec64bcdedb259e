#include "shardwave/sharder/add_column.h"

#include <gmock/gmock.h>

#include "shardwave/sharder/prepare/prepare.h"
#include "support/clips.h"
#include "support/errors.h"
#include "support/failing_disk.h"
#include "support/files.h"

namespace shardwave::test {
namespace {

using testing::HasSubstr;

/// The new column holds each row's first samples, a hundredth of them.
class AddColumnTest : public testing::Test {
 protected:
  static Array head_of(const Dataset& split, std::uint64_t row) {
    const Clip clip = read_all(*split.audio().open(row, local_storage()));
    Array head(DType::kFloat32, {clip.format.frames / 100, 1});
    std::copy_n(clip.samples.begin(), head.shape()[0], head.values<float>().begin());
    return head;
  }

  static void expect_aligned(const std::filesystem::path& out, const std::string& name, std::uint64_t rows) {
    const Dataset overlay(out);
    ASSERT_EQ(overlay.rows(), rows);
    const auto& heads = overlay.arrays(name);
    EXPECT_EQ(heads.summary().rate.value_or(Rate{}).frames, 80);
    for (std::uint64_t row = 0; row < rows; ++row) {
      EXPECT_EQ(text_of(heads.read(row, local_storage()).bytes()), text_of(head_of(overlay, row).bytes()));
    }
  }

  TempFolder temp;
  std::string source = temp / "data/clips";
  std::vector<Clip> clips = save_noise_folder(source, 7, {300, 8000, 1}, 50);
  AddColumnOptions options{
      .name = "head", .made_by = "a test", .rate = Rate{80, 1}, .batch_rows = 2, .shard_rows = 3};
  std::uint64_t rows_made = 0;
  MakeValues make = [this](const Dataset& split, std::uint64_t first, std::uint64_t count) {
    std::vector<Array> values;
    for (std::uint64_t row = first; row < first + count; ++row, ++rows_made)
      values.push_back(head_of(split, row));
    return values;
  };
};

TEST_F(AddColumnTest, OverlaysStackAndMoveWithTheirUntouchedParent) {
  const auto before = read_folder(source);
  add_column(source, temp / "data/first", options, make);
  options.name = "second";
  add_column(temp / "data/first", temp / "data/second", options, make);
  EXPECT_EQ(read_folder(source), before);
  std::filesystem::rename(temp / "data", temp / "moved");
  expect_aligned(temp / "moved/second", "head", 7);
  expect_aligned(temp / "moved/second", "second", 7);
}

TEST_F(AddColumnTest, TasksShareTheWorkAndNoRowIsMadeTwice) {
  options.task = {1, 2};
  EXPECT_EQ(add_column(source, temp / "out", options, make), 1U);
  options.task = {};
  EXPECT_EQ(add_column(source, temp / "out", options, make), 0U);
  EXPECT_EQ(add_column(source, temp / "out", options, make), 0U);
  EXPECT_EQ(rows_made, 7U);
  expect_aligned(temp / "out", "head", 7);
  options.made_by = "another model";
  EXPECT_THAT(message_of<UsageError>([&] { add_column(source, temp / "out", options, make); }),
              HasSubstr("made_by"));
}

TEST_F(AddColumnTest, AFailureAtAnyCallIsCuredByTheSameCall) {
  bool finished = false;
  for (int call = 0; !finished; ++call) {
    const TempFolder out;
    FailingDisk disk(call);
    finished = message_of<IoError>([&] {
                 add_column(source, out.path(), options, make, disk);
               }).find("No space left") == std::string::npos;
    disk.lose_power(out.path(), call % 2 == 0);
    add_column(source, out.path(), options, make);
    expect_aligned(out.path(), "head", 7);
  }
}

TEST_F(AddColumnTest, SeveralColumnsAndTheirSharedFileSurviveAFailureAtAnyCall) {
  const auto content_of = [](const std::filesystem::path& file) {
    const ByteSourcePtr bytes = open_file(file);
    return bytes->read_text(0, bytes->size());
  };
  const AddColumnsOptions both{
      .columns = {{.name = "head", .rate = options.rate}, {.name = "again", .rate = options.rate}},
      .batch_rows = 1,
      .shard_rows = 4,
      .shared_file = SharedFile{
          .name = "table.txt",
          .make = [] { return std::string("fitted"); },
          .use = [&](const std::filesystem::path& file) { EXPECT_EQ(content_of(file), "fitted"); }}};
  const MakeRows make_both = [](const Dataset& split, std::uint64_t row, std::uint64_t) {
    return std::vector<std::vector<Array>>{{head_of(split, row), head_of(split, row)}};
  };
  bool finished = false;
  for (int call = 0; !finished; ++call) {
    const TempFolder out;
    FailingDisk disk(call);
    finished = message_of<IoError>([&] {
                 add_columns(source, out.path(), both, make_both, disk);
               }).find("No space left") == std::string::npos;
    disk.lose_power(out.path(), call % 2 == 0);
    add_columns(source, out.path(), both, make_both);
    expect_aligned(out.path(), "head", 7);
    expect_aligned(out.path(), "again", 7);
    EXPECT_EQ(content_of(out / "table.txt"), "fitted");
  }
}

TEST_F(AddColumnTest, AnOverlayKeepsItsRowsWhenItsParentIsAppendedToAndRefusesOtherChanges) {
  prepare(source, temp / "packed", {});
  add_column(temp / "packed", temp / "on_packed", options, make);
  add_column(source, temp / "on_folder", options, make);
  std::filesystem::rename(std::filesystem::directory_iterator(source)->path(), source + "/renamed.wav");
  prepare(source, temp / "packed", {.append = true});
  EXPECT_EQ(Dataset(temp / "packed").rows(), 8U);
  expect_aligned(temp / "on_packed", "head", 7);
  EXPECT_THAT(message_of<DataError>([&] { const Dataset overlay(temp / "on_folder"); }),
              HasSubstr("made for other rows"));
}

TEST_F(AddColumnTest, ValuesMayDifferOnlyInTime) {
  options.time_axis = 1;
  EXPECT_THAT(message_of<UsageError>([&] { add_column(source, temp / "out", options, make); }),
              HasSubstr("(row 2): its value is float32 [4,null], but earlier ones are float32 [3,null]"));
}

}  // namespace
}  // namespace shardwave::test
