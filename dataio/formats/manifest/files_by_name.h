#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/formats/folder/folder_listing.h"
#include "shardwave/dataio/index/index.h"

namespace shardwave {

/// Finds the audio below a folder by names that lack their folder, suffix or leading zeros. A cheap handle;
/// thread-safe.
class FilesByName {
 public:
  /// Passes over subfolders for other splits than that in the file name `table`, which may be empty.
  FilesByName(const std::filesystem::path& folder, std::string table, const OpenOptions& options);

  const std::filesystem::path& folder() const { return folder_; }
  std::uint64_t size() const { return entries_.size(); }
  std::uint64_t identity() const;
  /// Relative to the folder.
  std::string_view path(std::uint64_t position) const { return listing_.path(position); }

  /// The positions of the files that fit `name` best. More than one means that it is ambiguous.
  std::vector<std::uint64_t> find(std::string_view name) const;

  /// One file in the index.
  struct Entry {
    std::uint64_t hash = 0;
    std::uint64_t position = 0;
  };

 private:
  std::filesystem::path folder_;
  std::string table_;
  FolderListing listing_;
  IndexPtr index_;
  /// In the order of their hashes.
  Records<Entry> entries_;
};

}  // namespace shardwave
