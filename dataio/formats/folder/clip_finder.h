#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "shardwave/dataio/formats/folder/side_files.h"

namespace shardwave {

/// Finds the files that the lines of a table name. It views the paths that it is given.
class ClipFinder {
 public:
  struct Clip {
    std::string_view name;
    std::string_view path;
    /// Empty for a file of another split.
    std::optional<std::uint64_t> row;
  };

  /// Both are in byte order, and `rows` are among `files`.
  ClipFinder(RelativePaths files, RelativePaths rows);

  RelativePaths rows() const { return rows_; }
  /// The first row in `folder` or below it, and the one after the last. `folder` is empty or ends in a slash.
  std::pair<std::uint64_t, std::uint64_t> rows_below(std::string_view folder) const;
  /// The files there whose names, without their suffixes, are `name`.
  std::span<const Clip> named(std::string_view name, std::string_view folder) const;
  /// Null if there is no file with that relative path.
  const Clip* at(std::string_view path) const;

 private:
  RelativePaths rows_;
  /// By name, and then by path.
  std::vector<Clip> clips_;
};

}  // namespace shardwave
