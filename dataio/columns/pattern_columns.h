#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "shardwave/dataio/open_options.h"
#include "shardwave/dataio/table.h"

namespace shardwave {

/// A file for each row, named by a pattern in which "{field}" is a field of the metas and "{row}" the row.
struct FilePattern {
  std::string column;
  std::string pattern;
  /// The file or folder that the metas came from.
  std::filesystem::path source;
  /// Where the pattern's relative paths start.
  std::filesystem::path base;
  std::shared_ptr<const Metas> metas;
};

/// The column that the files hold, or one for each member where they hold several arrays.
std::vector<LazyColumn> pattern_columns(const FilePattern& files, const OpenOptions& options);

}  // namespace shardwave
