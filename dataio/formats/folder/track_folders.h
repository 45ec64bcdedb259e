#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/formats/folder/folder_listing.h"
#include "shardwave/dataio/formats/folder/folder_survey.h"

namespace shardwave {

/// The rows of OpenOptions::row_per "folder". Each topmost folder with audio in it is a track, and the files
/// in it and below it are its stems. A cheap handle; thread-safe.
class TrackFolders {
 public:
  /// Throws DataError if two files of a track have one name, or if the tracks have too many different ones.
  TrackFolders(const std::string& folder, const FolderListing& listing, const OpenOptions& options);

  std::uint64_t size() const;
  /// "." for the source itself.
  std::string_view path(std::uint64_t track) const;
  FolderSurvey survey() const;

  /// The names of the stems of all tracks, with that of the mixture first.
  const std::vector<std::string>& stems() const { return stems_; }
  /// Its position in the listing. Empty if the track lacks that stem.
  std::optional<std::uint64_t> file_of(std::uint64_t track, std::size_t stem) const;

 private:
  IndexPtr index_;
  std::vector<std::string> stems_;
};

/// A row for each track and a column for each stem. `files` is the column of the listing's files.
Table table_of_tracks(const std::string& folder, const TrackFolders& tracks, std::uint64_t identity,
                      LazyColumn files);

}  // namespace shardwave
