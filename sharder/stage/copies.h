#pragma once

#include <optional>
#include <string>

#include "shardwave/sharder/stage/stage_plan.h"

namespace shardwave {

void append_cell(const StageContext& context, const Cell& cell, const Append& append);

// Each gives a file with the share's rows of the file at `path`, under no name yet.
Copy copy_of_whole(const StageContext& context, const std::string& path);
Copy copy_of_memmap(const StageContext& context, const SplitShare& share, const std::string& path);

/// These are empty for arrays that cannot be written as they are stored.
std::optional<Copy> copy_of_npy(const StageContext& context, const SplitShare& share,
                                const std::string& path);
std::optional<Copy> copy_of_hdf5(const StageContext& context, const SplitShare& share,
                                 const std::string& path, const std::string& key);

}  // namespace shardwave
