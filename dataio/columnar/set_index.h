#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "shardwave/dataio/columnar/hub_features.h"
#include "shardwave/dataio/index/index.h"
#include "shardwave/dataio/io/storage.h"
#include "shardwave/dataio/options/open_options.h"

// The index of some Parquet or Arrow files. Its sections are "files", "values" with the rows' fields,
// "starts" of the rows in that, "slabs N" for each role, and their "plans".
namespace shardwave::columnar {

/// The files of one split.
struct ColumnarFiles {
  /// What their indexes are filed under, together with `key`.
  std::filesystem::path source;
  std::string key;
  /// Absolute.
  std::filesystem::path base;
  /// Relative to `base`, in the order of their rows.
  std::vector<std::string> names;
  /// From the dataset's card.
  ClassNames classes;

  std::string path_of(std::uint64_t file) const;
};

struct FileRecord {
  FileStamp stamp;
  std::uint64_t first_row = 0;
  std::uint64_t bytes_before = 0;
  /// Which of the summary's "layouts" names its fields.
  std::uint64_t layout = 0;
};

struct SlabRecord {
  std::uint64_t first_row = 0;
  std::uint64_t rows = 0;
  std::uint64_t file = 0;
  std::uint64_t stored_bytes = 0;
  TextRef plan;
};

std::string slab_section(std::size_t role);

/// Scans in parallel the files that are new or have changed since the last time.
IndexPtr open_set_index(const ColumnarFiles& files, const OpenOptions& options);

/// For a scan: reads fetch just what they ask for, and are retried. Throws IoError if the file has changed.
ByteSourcePtr open_for_scan(const std::string& path, const FileStamp& stamp);

}  // namespace shardwave::columnar
