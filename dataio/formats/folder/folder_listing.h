#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/formats/folder/folder_survey.h"
#include "shardwave/dataio/index/index.h"
#include "shardwave/dataio/table/file_names.h"
#include "shardwave/dataio/table/format.h"

namespace shardwave {

/// The files of one kind below a folder, in byte order of their relative paths. A cheap handle; thread-safe.
class FolderListing {
 public:
  /// Walks the folder, unless the stored listing shows that none of its subfolders has changed. It has the
  /// files of the split that `options` name, or all files if there is no such split.
  FolderListing(const std::string& folder, const OpenOptions& options);

  /// Tells of the files that were left out although they may hold audio.
  void warn_of_doubts(const std::string& folder, const Observer& observer) const;
  /// For a folder without data: one of its files whose format has a name. Empty if there is none.
  std::string foreign_file() const;

  /// Those that the folder has under these options.
  const std::vector<std::string>& splits() const { return splits_; }
  /// The split to which the files are confined. Empty if they are all of the folder's.
  const std::string& part() const { return part_; }
  /// Tells of the files that lie beside the splits, to whoever trains without them.
  void warn_of_unassigned(const std::string& folder, const Observer& observer) const;

  FolderContent content() const;
  std::uint64_t size() const;
  std::string_view path(std::uint64_t position) const;
  std::uint64_t identity() const;

  // These views are in byte order, and last as long as the listing.
  std::vector<std::string_view> paths() const { return texts_in(section_); }
  std::vector<std::string_view> paths_of_all_splits() const;
  /// The files that may hold labels, of a folder of audio or of one without data.
  std::vector<std::string_view> side_files() const;

  /// Changes with the names of the side files and of the files of all splits.
  std::uint64_t identity_of_names() const;
  FolderSurvey survey() const;

 private:
  std::vector<std::string_view> texts_in(const std::string& section) const;

  IndexPtr index_;
  std::vector<std::string> splits_{"train"};
  std::string part_;
  std::string section_;
};

/// Gives the splits of a folder to a source that was made from its `listing`.
Source with_splits_of(Source source, const std::string& folder, const FolderListing& listing,
                      const OpenOptions& options);

}  // namespace shardwave
