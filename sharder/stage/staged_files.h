#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/sharder/stage/stage.h"

namespace shardwave {

/// Whether a copy cannot have that name, since `stage` needs it.
bool is_reserved_name(const std::string& name);

/// A node's folder, which this object has to itself. It knows which of the files there are ours: each is
/// listed before it is made, appears under its name only when it is whole, and bears the list's modification
/// time.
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
  /// Through which the reserved files must be written, so that they get that time.
  FileSystem& marking_fs() { return marking_; }
  /// Writes dataset.json, after which the folder can be opened.
  void describe(const Json& description);
  /// Records the checksum of each file, in the order of reserve(), and writes done.txt.
  void finish(const std::vector<std::uint64_t>& checksums) const;

  /// For those who are waiting.
  void report(const Error& error) const noexcept;

 private:
  class Marking : public FileSystem {
   public:
    explicit Marking(const StageFolder& folder) : folder_(folder) {}
    File create(const std::filesystem::path& path) override { return folder_.fs_.create(path); }
    void write(const File& file, std::uint64_t offset, Bytes bytes) override {
      folder_.fs_.write(file, offset, bytes);
    }
    void sync(const File& file) override;
    void rename(const std::filesystem::path& from, const std::filesystem::path& to) override {
      folder_.fs_.rename(from, to);
    }
    void sync_folder(const std::filesystem::path& folder) override { folder_.fs_.sync_folder(folder); }
    std::uint64_t free_bytes(const std::filesystem::path& folder) override {
      return folder_.fs_.free_bytes(folder);
    }

   private:
    const StageFolder& folder_;
  };

  void write_claim() const;
  std::int64_t mark() const;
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
  Marking marking_{*this};
  std::optional<File> turn_;
  std::optional<File> lease_;
};

}  // namespace shardwave
