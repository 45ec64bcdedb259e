#pragma once

#include <filesystem>
#include <optional>

#include "shardwave/dataio/core/json_fwd.h"
#include "shardwave/dataio/io/file_system.h"

namespace shardwave {

/// The folder that a `prepare` writes, which this object holds against other processes.
class OutputFolder {
 public:
  /// Creates it, or clears what a stopped `prepare` left in it. Refuses a folder with anything else in it, a
  /// finished dataset aside.
  OutputFolder(FileSystem& fs, std::filesystem::path path);

  /// The dataset.json, if the folder holds a finished dataset. It must not be written to then.
  std::optional<Json> description() const;

  /// Makes the shards a dataset.
  void publish(const Json& description);

 private:
  bool is_finished() const;
  void remove_leftovers() const;

  FileSystem& fs_;
  std::filesystem::path path_;
  std::optional<File> marker_;
};

}  // namespace shardwave
