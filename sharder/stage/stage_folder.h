#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/sharder/stage.h"

namespace shardwave {

/// Whether a copy cannot have that name, since `stage` needs it.
bool is_reserved_name(const std::string& name);

/// A node's folder, which this object has to itself. It knows which of the files there are ours: each is
/// listed before it is made, and appears under its name only when it is whole.
class StageFolder {
 public:
  /// Waits for whoever has it. If that one fails at the same share, this throws its error. Throws UsageError
  /// if the folder is another node's.
  StageFolder(FileSystem& fs, std::filesystem::path path, Share node, std::uint64_t fingerprint,
              const StageOptions& options);

  const std::filesystem::path& scratch() const { return own_; }

  /// Whether it holds the share, with all files as they were written.
  bool is_finished() const;

  /// Removes what is ours and of no use for these files, and makes them ours. Throws UsageError if any of
  /// them is somebody else's.
  void reserve(const std::vector<std::string>& names);
  /// Writes dataset.json, after which the folder can be opened.
  void describe(const Json& description);
  /// Records the checksum of each file, in the order of reserve(), and writes done.txt.
  void finish(const std::vector<std::uint64_t>& checksums) const;

  /// For those who are waiting.
  void report(const Error& error) const noexcept;

 private:
  Json stored(const char* name) const;
  std::vector<std::string> owned_names() const;
  /// Empty unless the share was finished once.
  std::optional<std::vector<std::string>> changed_files() const;
  void refuse_other_node(bool is_at_work) const;
  void remove_owned(const std::string& name) const;

  FileSystem& fs_;
  std::filesystem::path path_;
  std::filesystem::path own_;
  Json claim_;
  bool replace_;
  std::optional<File> turn_;
  std::optional<File> lease_;
};

}  // namespace shardwave
