#include "shardwave/trainer/run/checkpoints.h"

#include <gtest/gtest.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <set>

#include "shardwave/dataio/core/error.h"
#include "shardwave/trainer/run/folders.h"
#include "support/files.h"

namespace shardwave {
namespace {

namespace stdfs = std::filesystem;

/// Fails every call from a chosen one on, and can then forget what was never synced.
class FailingDisk final : public FileSystem {
 public:
  explicit FailingDisk(int good_calls) : good_calls_(good_calls) {}

  File create(const stdfs::path& path) override {
    spend_call();
    return FileSystem::create(path);
  }
  void write(const File& file, std::uint64_t offset, Bytes bytes) override {
    unsynced_files_.insert(inode_of(file.path()));
    FileSystem::write(file, offset, bytes.first(bytes.size() / 2));
    spend_call();
    FileSystem::write(file, offset, bytes);
  }
  void sync(const File& file) override {
    spend_call();
    unsynced_files_.erase(inode_of(file.path()));
  }
  void rename(const stdfs::path& from, const stdfs::path& to) override {
    spend_call();
    FileSystem::rename(from, to);
    unsynced_renames_.emplace_back(from, to);
  }
  void sync_folder(const stdfs::path& folder) override {
    spend_call();
    std::erase_if(unsynced_renames_, [&](const auto& move) { return move.second.parent_path() == folder; });
  }

  /// A real disk may or may not have got round to the renames.
  void lose_power(const stdfs::path& root, bool renames_survive) const {
    for (const auto& entry : stdfs::recursive_directory_iterator(root)) {
      if (entry.is_regular_file() && unsynced_files_.contains(inode_of(entry))) stdfs::resize_file(entry, 0);
    }
    if (renames_survive) return;
    for (std::size_t i = unsynced_renames_.size(); i-- > 0;) {
      const auto& [from, to] = unsynced_renames_[i];
      if (stdfs::exists(to)) stdfs::rename(to, from);
    }
  }

 private:
  static ino_t inode_of(const stdfs::path& path) {
    struct stat status{};
    EXPECT_EQ(::stat(path.c_str(), &status), 0);
    return status.st_ino;
  }
  void spend_call() {
    if (good_calls_-- <= 0) throw_system_error("disk", "write", ENOSPC);
  }

  int good_calls_;
  std::set<ino_t> unsynced_files_;
  std::vector<std::pair<stdfs::path, stdfs::path>> unsynced_renames_;
};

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
    on(fs).save(step, tensors_at(step), {{"position", step}});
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
                   R"({"format": "shardwave-checkpoint", "version": 2})");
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
