#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/core/json.h"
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

struct StagePlan {
  std::vector<Copy> copies;
  /// The "splits" of dataset.json, and maybe a "parent".
  Json description;
};

/// What the copies of a plan work with. It outlives them.
struct StageContext {
  const std::string& source;
  const std::vector<SplitShare>& shares;
  const StageOptions& options;
  const Storage& storage;
  std::filesystem::path folder;
  /// For files that last a moment.
  std::filesystem::path scratch;
};

/// The share in the source's own files and formats. Empty for a source in which that cannot be expressed.
std::optional<StagePlan> plan_own_layout(const StageContext& context);

}  // namespace shardwave
