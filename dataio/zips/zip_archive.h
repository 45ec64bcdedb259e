#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/io/storage.h"
#include "shardwave/dataio/zips/zip_directory.h"

namespace shardwave {

inline constexpr std::uint64_t kMaxArchiveDirectoryBytes = std::uint64_t{2} << 30U;

/// One state of a zip, which may be split into NAME.z01, NAME.z02 and so on, as a tree of files. Names have
/// no slash at either end, and "" is the top. Thread-safe.
class ZipArchive {
 public:
  /// Reads the directory. `store` outlives this object and what it opens.
  ZipArchive(const FileStore& store, std::string path, FileStamp stamp);

  const FileStamp& stamp() const { return stamp_; }
  /// Null unless it is a file.
  const ZipEntry* find(std::string_view name) const;
  bool has_folder(std::string_view name) const;
  std::vector<FolderEntry> list(std::string_view folder) const;
  /// In byte order of their names.
  const std::vector<ZipEntry>& entries() const { return entries_; }

  /// `entry` is one of entries().
  ByteSourcePtr open(const ZipEntry& entry, ReadPattern pattern) const;

 private:
  ByteSourcePtr all_volumes(ReadPattern pattern) const;

  const FileStore& store_;
  std::string path_;
  FileStamp stamp_;
  std::shared_ptr<const std::vector<Cell>> volumes_;
  std::vector<ZipEntry> entries_;
  /// Of each entry, or 0 until its local header has been read.
  mutable std::vector<std::atomic<std::uint64_t>> data_offsets_;
};

/// It follows the member's content, and so outlasts a change elsewhere in the zip.
FileStamp stamp_of_member(const ZipEntry& entry);

}  // namespace shardwave
