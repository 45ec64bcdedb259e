#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "shardwave/dataio/index/index.h"
#include "shardwave/dataio/open_options.h"
#include "shardwave/dataio/sources/file_names.h"

namespace shardwave {

/// The files of one kind below a folder, in byte order of their relative paths. A cheap handle; thread-safe.
class FolderListing {
 public:
  /// Walks the folder, unless the stored listing shows that none of its subfolders has changed.
  FolderListing(const std::string& folder, const OpenOptions& options);

  /// Tells of the files that were left out although they may hold audio.
  void warn_of_doubts(const std::string& folder, const Observer& observer) const;

  FolderContent content() const;
  std::uint64_t size() const;
  std::string_view path(std::uint64_t position) const;
  std::uint64_t identity() const;

 private:
  IndexPtr index_;
};

}  // namespace shardwave
