#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/dataset.h"
#include "shardwave/dataio/io/file_system.h"
#include "shardwave/sharder/launchers/share.h"

namespace shardwave {

struct AddColumnOptions {
  /// How to open the parent. Its `split` is not used: all splits get the column.
  OpenOptions source;
  std::string name;
  /// Says what makes the values, such as a model and its version. It is recorded, and work that was begun or
  /// finished under another is not taken for this. Without it, a finished column's first rows are compared.
  std::string made_by;
  std::optional<Rate> rate;
  /// The only axis in whose length rows may differ.
  int time_axis = 0;
  std::uint64_t batch_rows = 16;
  /// The rows in a shard. A kill loses one shard at most.
  std::uint64_t shard_rows = 4096;
  Share task;
};

/// Returns an array for each of the rows from `first` on. It is called on the caller's thread.
using MakeValues =
    std::function<std::vector<Array>(const Dataset& split, std::uint64_t first, std::uint64_t count)>;

/// Writes into `out` an overlay: a dataset with the rows and columns of `source`, which is not touched, and
/// one column more. After a kill or a fault, call it again. Returns the shards that other tasks have yet to
/// write.
std::uint64_t add_column(const std::string& source, const std::filesystem::path& out,
                         const AddColumnOptions& options, const MakeValues& make,
                         FileSystem& fs = real_file_system());

/// The members mean what they do in AddColumnOptions.
struct NewColumn {
  std::string name;
  std::string made_by;
  std::optional<Rate> rate;
  int time_axis = 0;
};

/// A file that all tasks need before they can make values, such as a table fitted to the data. One task makes
/// it while the others wait, and it is published beside the shards.
struct SharedFile {
  std::string name;
  /// Returns its content, which the columns' `made_by` must determine.
  std::function<std::string()> make;
  /// Called once in each task that has rows to do. The path serves only during the call.
  std::function<void(const std::filesystem::path&)> use;
};

struct AddColumnsOptions {
  OpenOptions source;
  std::vector<NewColumn> columns;
  std::uint64_t batch_rows = 16;
  std::uint64_t shard_rows = 4096;
  Share task;
  std::optional<SharedFile> shared_file;
  /// The parent's columns on which the values depend. Empty: all.
  std::vector<std::string> made_from;
};

/// Returns, for each of the rows from `first` on, an array for each column.
using MakeRows = std::function<std::vector<std::vector<Array>>(const Dataset& split, std::uint64_t first,
                                                               std::uint64_t count)>;

/// The `made_by` of each column that `out` holds or has begun.
std::vector<std::string> makers_in(const std::filesystem::path& out);

/// Like add_column, for several columns from one pass over the rows.
std::uint64_t add_columns(const std::string& source, const std::filesystem::path& out,
                          const AddColumnsOptions& options, const MakeRows& make,
                          FileSystem& fs = real_file_system());

}  // namespace shardwave
