#pragma once

#include <filesystem>

#include "shardwave/dataio/core/json_fwd.h"
#include "shardwave/sharder/prepare/prepare.h"

namespace shardwave {

/// All that flatten() may write for one split.
std::vector<std::string> flat_names(const std::string& split, const std::vector<std::string>& columns);

/// Copies the shards in `work`, which `packed` describes, into one file for each column and split in `out`.
/// Returns the "splits" of the description of those.
Json flatten(FileSystem& fs, const Json& packed, const std::filesystem::path& work,
             const std::filesystem::path& out, const PrepareOptions& options);

}  // namespace shardwave
