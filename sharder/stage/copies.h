#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/sharder/stage/split_share.h"

namespace shardwave {

using Append = std::function<void(Bytes)>;

/// One file of the node's folder.
struct Copy {
  /// Relative, and never leading outside.
  std::string name;
  /// An estimate for files of text.
  std::uint64_t bytes = 0;
  std::function<void(const Append&)> write;
};

struct OwnLayout {
  std::vector<Copy> copies;
  /// The "splits" of dataset.json, and maybe a "parent".
  Json description;
};

/// What copies work with. It outlives them.
struct StageContext {
  const std::string& source;
  const std::vector<SplitShare>& shares;
  const StageOptions& options;
  const Storage& storage;
  std::filesystem::path folder;
  /// For files that last a moment.
  std::filesystem::path scratch;
};

void append_cell(const StageContext& context, const Cell& cell, const Append& append);

// Each gives a file with the share's rows of the file at `path`, under no name yet.
Copy copy_of_whole(const StageContext& context, const std::string& path);
Copy copy_of_memmap(const StageContext& context, const SplitShare& share, const std::string& path);

/// These are empty for arrays that cannot be written as they are stored.
std::optional<Copy> copy_of_npy(const StageContext& context, const SplitShare& share,
                                const std::string& path);
std::optional<Copy> copy_of_hdf5(const StageContext& context, const SplitShare& share,
                                 const std::string& path, const std::string& key);

/// The share in the source's own files and formats. Empty for a source in which that cannot be expressed.
std::optional<OwnLayout> plan_own_layout(const StageContext& context);

/// A share as shards, with the same values as the source's. Any source can be staged so.
struct PackedShare {
  std::vector<std::string> names;
  std::uint64_t bytes = 0;
  /// Returns its section of dataset.json. `count_bytes` hears of the progress.
  std::function<Json(FileSystem& fs, const std::function<void(std::uint64_t)>& count_bytes)> write;
};

PackedShare plan_shards(const StageContext& context, const SplitShare& share);

}  // namespace shardwave
