#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "shardwave/dataio/columns/stems.h"
#include "shardwave/dataio/metas/time_fields.h"
#include "shardwave/dataio/options/open_options.h"
#include "shardwave/dataio/table/table.h"

namespace shardwave {

/// What the columns of one split that have a file for each row share.
struct FilePatterns {
  /// The file or folder that the metas came from.
  std::filesystem::path source;
  /// Where the pattern's relative paths start.
  std::filesystem::path base;
  std::shared_ptr<const Metas> metas;
  /// Audio files are cut as this column is. Unset: by the times in the metas.
  OpenMixture mixture;
  TimeReading times;
  /// Whether those times count without being named, as a manifest's do. A prepared dataset's do not.
  bool has_own_times = false;
  /// As in RowFiles.
  std::string identity_prefix;
};

/// For each name, the column that the files hold, or one for each member where they hold several arrays. In a
/// pattern, "{field}" is a field of the metas and "{row}" the row. One called "audio" becomes
/// `files.mixture`.
std::map<std::string, std::vector<LazyColumn>> pattern_columns(
    FilePatterns& files, const std::map<std::string, std::string>& patterns, const OpenOptions& options);

}  // namespace shardwave
