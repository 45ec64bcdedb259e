#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <system_error>
#include <vector>

#include "shardwave/dataio/io/storage.h"

namespace shardwave {

/// Finds Parquet and Arrow files below one folder, and lists each subfolder once at most.
class ColumnarSearch {
 public:
  /// `base` is absolute.
  explicit ColumnarSearch(std::string base);

  /// The relative paths that match a pattern with *, ?, [] and **, in byte order. None if the pattern also
  /// matches data of another kind, such as audio, or if the first few folders that it leads to have none.
  std::vector<std::string> find(const std::string& pattern);
  /// Throws the IoError of a folder that could not be listed.
  void require_all_listed() const;

  const std::string& base() const { return base_; }
  std::string path_of(const std::string& name) const {
    return name.empty() ? base_ : store_.join(base_, name);
  }

 private:
  struct Walk;
  /// Which parts of the pattern may come next.
  using Parts = std::set<std::size_t>;

  void walk_on(Walk& walk, const std::string& folder, const Parts& next);
  const std::vector<FolderEntry>* entries_of(Walk& walk, const std::string& folder, const Parts& next);

  std::string base_;
  const FileStore& store_;
  std::map<std::string, std::vector<FolderEntry>> listed_;
  std::string failed_folder_;
  std::error_code failure_;
};

}  // namespace shardwave
