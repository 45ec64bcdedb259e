#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "shardwave/dataio/core/checksum.h"

namespace shardwave {

/// What tells one state of a file from the next without reading it.
struct FileStamp {
  std::uint64_t size = 0;
  std::int64_t modified_ns = 0;
  bool operator==(const FileStamp&) const = default;
};

/// Empty if nothing is at `path`; throws IoError if that cannot be told.
std::optional<FileStamp> local_stamp_of(const std::string& path);

/// An open file. Calls throw IoError, and may come from several threads at once.
class File {
 public:
  /// `flags` are those of open(2).
  File(std::string path, int flags);
  /// For reading. Refuses folders, and pipes and devices, on which a read could wait for ever.
  static File open_regular(std::string path);
  /// A file without a name, which vanishes when closed.
  static File temporary(const std::filesystem::path& folder);

  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  const std::string& path() const { return path_; }
  int descriptor() const { return descriptor_; }
  FileStamp stamp() const;
  /// False once it has been removed or replaced.
  bool is_at_its_path() const;

  /// Returns the number of bytes read, which is short only at the end of the file.
  std::size_t read_some(std::uint64_t offset, std::span<std::byte> out) const;
  void read(std::uint64_t offset, std::span<std::byte> out) const;
  void write(std::uint64_t offset, Bytes bytes) const;
  void truncate(std::uint64_t size) const;
  void sync() const;

  /// Takes an exclusive kernel lock on a range of bytes (size 0: the whole file), or gives up after
  /// `patience`. It lasts until this File closes, however the process ends, and excludes other Files in this
  /// process too.
  [[nodiscard]] bool lock(std::chrono::milliseconds patience, std::uint64_t offset = 0,
                          std::uint64_t size = 0) const;
  /// The same, but it excludes only exclusive locks.
  [[nodiscard]] bool lock_shared(std::chrono::milliseconds patience, std::uint64_t offset = 0,
                                 std::uint64_t size = 0) const;
  void unlock(std::uint64_t offset = 0, std::uint64_t size = 0) const noexcept;
  bool is_locked_by_another(std::uint64_t offset = 0, std::uint64_t size = 0) const;

 private:
  std::string path_;
  int descriptor_;
};

/// Creates `folder` and its parents where they are missing.
void make_folders(const std::filesystem::path& folder);

}  // namespace shardwave
