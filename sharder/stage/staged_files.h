#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/io/file_system.h"
#include "shardwave/sharder/launchers/share.h"

namespace shardwave {

/// Whether a copy cannot have that name, since `stage` needs it.
bool is_reserved_name(const std::string& name);

/// Knows which files in a node's folder are ours, and of which share. Each is listed before it is made,
/// appears under its name only when it is whole, and bears the list's modification time. It gets that by
/// being written through this FileSystem. All calls need the turn of the folder's Job.
class StagedFiles : public FileSystem {
 public:
  StagedFiles(FileSystem& fs, std::filesystem::path folder, Share node, const std::string& fingerprint);

  /// Throws UsageError if the folder is another node's. `was_at_work` says that its owner has only just left.
  void take_over(bool replace, bool was_at_work) const;
  /// Whether it holds the share, with all files as they were written.
  bool is_finished() const;

  /// Shuts out readers, removes what is ours and of no use for these files, and makes them ours. Throws
  /// UsageError if any of them is somebody else's.
  void reserve(const std::vector<std::string>& names);
  void admit_readers() { lease_.reset(); }
  /// Records the checksum of each file, in the order of reserve(), and writes done.txt.
  void finish(const std::vector<std::uint64_t>& checksums) const;

  void sync(const File& file) override;
  File create(const std::filesystem::path& path) override { return fs_.create(path); }
  void write(const File& file, std::uint64_t offset, Bytes bytes) override { fs_.write(file, offset, bytes); }
  void rename(const std::filesystem::path& from, const std::filesystem::path& to) override {
    fs_.rename(from, to);
  }
  void sync_folder(const std::filesystem::path& folder) override { fs_.sync_folder(folder); }
  std::uint64_t free_bytes(const std::filesystem::path& folder) override { return fs_.free_bytes(folder); }

 private:
  bool is_claimed() const;
  void write_claim() const;
  std::int64_t mark() const;
  std::vector<std::string> owned_names() const;
  /// Empty unless the share was finished once.
  std::optional<std::vector<std::string>> changed_files() const;
  void remove_owned(const std::string& name) const;

  FileSystem& fs_;
  std::filesystem::path path_;
  std::filesystem::path own_;
  Json claim_;
  std::optional<File> lease_;
};

}  // namespace shardwave
