#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "shardwave/dataio/core/checksum.h"
#include "shardwave/dataio/io/file.h"

namespace shardwave {

/// The calls on which durability rests. Tests override them to inject faults.
class FileSystem {
 public:
  virtual ~FileSystem() = default;

  /// An empty file, open for writing.
  virtual File create(const std::filesystem::path& path);
  virtual void write(const File& file, std::uint64_t offset, Bytes bytes);
  virtual void sync(const File& file);
  virtual void rename(const std::filesystem::path& from, const std::filesystem::path& to);
  virtual void sync_folder(const std::filesystem::path& folder);
  virtual std::uint64_t free_bytes(const std::filesystem::path& folder);
};

FileSystem& real_file_system();

/// Throws IoError, with both numbers, unless `folder` has room for so many more bytes.
void require_room(FileSystem& fs, const std::filesystem::path& folder, std::uint64_t bytes);

/// The hidden name under which `path` is built. A killed writer's leftover is replaced by the next one.
std::filesystem::path partial_path(const std::filesystem::path& path);

/// Builds one file. Nothing appears at `path` before commit(). One writer per path at a time.
class AtomicFile {
 public:
  AtomicFile(FileSystem& fs, std::filesystem::path path);  // `fs` outlives this object.
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();  // Discards uncommitted work.

  std::uint64_t size() const { return written_ + buffer_.size(); }
  void append(Bytes bytes);
  /// Takes back everything after the first `size` bytes.
  void shrink_to(std::uint64_t size);
  /// Syncs, renames, syncs the folder. Durable on return; throws IoError otherwise.
  void commit();

 private:
  void flush();
  void write(Bytes bytes);

  FileSystem& fs_;
  std::filesystem::path path_;
  std::optional<File> file_;
  std::uint64_t written_ = 0;
  std::string buffer_;
};

void write_atomically(FileSystem& fs, const std::filesystem::path& path, Bytes bytes);

}  // namespace shardwave
