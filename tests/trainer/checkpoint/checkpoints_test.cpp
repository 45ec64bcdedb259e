#include "shardwave/trainer/checkpoint/checkpoints.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/io/folders.h"
#include "support/failing_disk.h"
#include "support/files.h"

namespace shardwave {
namespace {

namespace stdfs = std::filesystem;

using test::FailingDisk;

Array filled(Shape shape, std::int64_t value) {
  Array array(DType::kInt64, std::move(shape));
  std::ranges::fill(array.values<std::int64_t>(), value);
  return array;
}

TensorGroups tensors_at(std::int64_t step) {
  return {{"model", {{"weight", filled({2, 3}, step)}, {"bias", filled({2}, step)}}},
          {"optimizer", {{"step", filled({}, step)}}}};
}

class CheckpointsTest : public testing::Test {
 protected:
  stdfs::path folder() const { return root_ / "checkpoints"; }
  Checkpoints on(FileSystem& fs = real_file_system()) const { return {fs, folder()}; }
  void save(std::int64_t step, FileSystem& fs = real_file_system()) const {
    const Checkpoints checkpoints = on(fs);
    checkpoints.begin(step);
    checkpoints.commit(step, checkpoints.write(step, {.groups = tensors_at(step)}), {{"position", step}});
  }

  /// The step that a run would resume from, after checking all that is stored for it.
  std::int64_t resume() {
    warnings_.clear();
    const std::optional<Checkpoint> checkpoint =
        on().newest({.warn = [&](std::string_view text) { warnings_ += text; }});
    if (!checkpoint) return 0;
    EXPECT_EQ(checkpoint->state.at("position"), checkpoint->step);
    const TensorGroups groups = tensors_at(-1);
    checkpoint->read(groups);
    for (const auto& [group, arrays] : groups) {
      for (const auto& [name, array] : arrays) {
        EXPECT_TRUE(std::ranges::equal(array.bytes(), filled(array.shape(), checkpoint->step).bytes()))
            << name;
      }
    }
    return checkpoint->step;
  }
  const std::string& warnings() const { return warnings_; }

  /// Returns whether the disk lasted to the end.
  bool survives_power_loss(int good_calls, bool renames_survive) {
    remove_tree(folder());
    save(1);
    FailingDisk disk(good_calls);
    std::int64_t promised = 1;
    bool finished = true;
    try {
      save(2, disk);
      promised = 2;
      on(disk).keep_newest(1);
    } catch (const IoError&) {
      finished = false;
    }
    disk.lose_power(folder(), renames_survive);

    const std::int64_t step = resume();
    EXPECT_GE(step, promised);
    EXPECT_EQ(warnings(), "");
    on().clear_after(step);
    save(step + 1);
    on().keep_newest(1);
    EXPECT_EQ(resume(), step + 1);
    EXPECT_EQ(names_in(folder()).size(), 1);
    return finished;
  }

 private:
  test::TempFolder root_;
  std::string warnings_;
};

TEST_F(CheckpointsTest, PowerLossAtAnyCallLeavesTheOldCheckpointOrTheNew) {
  for (const bool renames_survive : {false, true}) {
    int good_calls = 0;
    for (;; ++good_calls) {
      SCOPED_TRACE(good_calls);
      if (survives_power_loss(good_calls, renames_survive)) break;
    }
    EXPECT_GT(good_calls, 10);
  }
}

TEST_F(CheckpointsTest, AnyChangedByteFallsBackLoudly) {
  save(1);
  save(2);
  for (const std::string& name : names_in(on().folder_of(2))) {
    const stdfs::path path = on().folder_of(2) / name;
    const std::string whole = test::read_file(path);
    for (std::size_t at = 0; at < whole.size(); ++at) {
      test::flip_byte(path, at);
      ASSERT_EQ(resume(), 1) << name << " at " << at;
      ASSERT_NE(warnings().find(name), std::string::npos) << warnings();
      test::write_file(path, whole);
    }
  }
  EXPECT_EQ(resume(), 2);
}

TEST_F(CheckpointsTest, ADamagedCheckpointIsSetAsideNotDeleted) {
  save(1);
  save(2);
  stdfs::remove(on().folder_of(2) / "model.safetensors");
  on().clear_after(resume());
  EXPECT_EQ(on().steps(), std::vector<std::int64_t>{1});
  EXPECT_TRUE(stdfs::exists(folder() / "damaged-step-00000002/optimizer.safetensors"));
}

TEST_F(CheckpointsTest, ARunWithOnlyDamagedCheckpointsDoesNotStartAfresh) {
  save(1);
  stdfs::resize_file(on().folder_of(1) / "model.safetensors", 10);
  EXPECT_THROW(resume(), DataError);
}

TEST_F(CheckpointsTest, ANewerFormatIsRefusedAndNotTakenForDamage) {
  save(1);
  save(2);
  test::write_file(on().folder_of(2) / "checkpoint.json",
                   R"({"format": "shardwave-checkpoint", "version": 3})");
  EXPECT_THROW(resume(), DataError);
}

TEST_F(CheckpointsTest, TensorsOfAnotherModelAreRefused) {
  save(1);
  const Checkpoint checkpoint{.folder = on().folder_of(1)};
  const auto read_model = [&](const NamedArrays& arrays) { checkpoint.read({{"model", arrays}}); };
  const Array weight = filled({2, 3}, 0);
  const Array bias = filled({2}, 0);
  read_model({{"weight", weight}, {"bias", bias}});
  EXPECT_THROW(read_model({{"weight", filled({3, 2}, 0)}, {"bias", bias}}), DataError);
  EXPECT_THROW(read_model({{"weight", weight}}), DataError);
  EXPECT_THROW(read_model({{"weight", weight}, {"bias", bias}, {"gain", bias}}), DataError);
}

}  // namespace
}  // namespace shardwave
