#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <system_error>
#include <vector>

#include "shardwave/dataio/io/storage.h"

namespace shardwave {

/// `folder` may be empty.
std::string name_within(const std::string& folder, const std::string& name);

/// Finds Parquet and Arrow files below one folder, and lists each subfolder once at most.
class ColumnarSearch {
 public:
  /// `base` is absolute.
  explicit ColumnarSearch(std::string base);

  /// The relative paths that match a pattern with *, ?, [] and **, in byte order. None if the pattern also
  /// matches data of another kind, such as audio.
  std::vector<std::string> find(const std::string& pattern);
  /// A few look-ups tell whether such a file comes before any data of another kind.
  bool glance() const;
  /// The text of a file below the base. Empty if there is none.
  std::optional<std::string> read(const std::string& name);
  /// What find() and read() have relied on, by relative path. What is missing has an empty stamp.
  const std::map<std::string, FileStamp>& stamps() const { return stamps_; }
  FileStamp stamp_now(const std::string& name) const;
  /// Throws the IoError of a folder that could not be listed.
  void require_all_listed() const;

  std::string path_of(const std::string& name) const {
    return name.empty() ? base_ : store_.join(base_, name);
  }

 private:
  struct Walk;
  /// Which parts of the pattern may come next.
  using Parts = std::set<std::size_t>;

  struct Listing {
    FileStamp stamp;
    std::vector<FolderEntry> entries;
    std::error_code failure;
  };

  Listing list(const std::string& folder) const;
  void list_all(std::vector<std::string> folders);
  std::optional<bool> glance_at(const std::string& folder, int& folders_left) const;
  void walk_on(Walk& walk, const std::string& folder, const Parts& next);

  std::string base_;
  const FileStore& store_;
  std::map<std::string, std::vector<FolderEntry>> listed_;
  std::map<std::string, FileStamp> stamps_;
  std::string failed_folder_;
  std::error_code failure_;
};

}  // namespace shardwave
