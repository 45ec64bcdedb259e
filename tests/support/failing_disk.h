#pragma once

#include <gtest/gtest.h>
#include <sys/stat.h>

#include <cerrno>
#include <mutex>
#include <set>
#include <vector>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/io/file_system.h"
#include "support/files.h"

namespace shardwave::test {

/// Fails every call from a chosen one on, and can then forget what was never synced.
class FailingDisk final : public FileSystem {
 public:
  explicit FailingDisk(int good_calls) : good_calls_(good_calls) {}

  File create(const std::filesystem::path& path) override {
    const std::scoped_lock lock(mutex_);
    spend_call();
    return FileSystem::create(path);
  }
  void write(const File& file, std::uint64_t offset, Bytes bytes) override {
    const std::scoped_lock lock(mutex_);
    unsynced_files_.insert(inode_of(file.path()));
    FileSystem::write(file, offset, bytes.first(bytes.size() / 2));
    spend_call();
    FileSystem::write(file, offset, bytes);
  }
  void sync(const File& file) override {
    const std::scoped_lock lock(mutex_);
    spend_call();
    unsynced_files_.erase(inode_of(file.path()));
  }
  void rename(const std::filesystem::path& from, const std::filesystem::path& to) override {
    const std::scoped_lock lock(mutex_);
    spend_call();
    unsynced_renames_.push_back(
        {from, to, std::filesystem::is_regular_file(to) ? std::optional(read_file(to)) : std::nullopt});
    FileSystem::rename(from, to);
  }
  void sync_folder(const std::filesystem::path& folder) override {
    const std::scoped_lock lock(mutex_);
    spend_call();
    std::erase_if(unsynced_renames_, [&](const auto& move) { return move.to.parent_path() == folder; });
  }

  /// A real disk may or may not have got round to the renames.
  void lose_power(const std::filesystem::path& root, bool renames_survive) const {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(root)) {
      if (entry.is_regular_file() && unsynced_files_.contains(inode_of(entry)))
        std::filesystem::resize_file(entry, 0);
    }
    if (renames_survive) return;
    for (std::size_t i = unsynced_renames_.size(); i-- > 0;) {
      const auto& [from, to, replaced] = unsynced_renames_[i];
      if (std::filesystem::exists(to)) std::filesystem::rename(to, from);
      if (replaced) write_file(to, *replaced);
    }
  }

 private:
  struct Rename {
    std::filesystem::path from;
    std::filesystem::path to;
    std::optional<std::string> replaced;
  };

  static ino_t inode_of(const std::filesystem::path& path) {
    struct stat status{};
    EXPECT_EQ(::stat(path.c_str(), &status), 0);
    return status.st_ino;
  }
  void spend_call() {
    if (good_calls_-- <= 0) throw_system_error("disk", "write", ENOSPC);
  }

  std::mutex mutex_;
  int good_calls_;
  std::set<ino_t> unsynced_files_;
  std::vector<Rename> unsynced_renames_;
};

class SmallDisk final : public FileSystem {
 public:
  std::uint64_t free_bytes(const std::filesystem::path& /*folder*/) override { return 100; }
};

}  // namespace shardwave::test
