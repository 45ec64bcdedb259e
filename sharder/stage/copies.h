#pragma once

#include <functional>
#include <string>

#include "shardwave/sharder/stage/stage_plan.h"

// Each gives a file with the share's rows of the file at `path`, under no name yet.
namespace shardwave {

void copy_of_cell(const StageContext& context, const Cell& cell, const Append& append);
Copy copy_of_whole(const StageContext& context, const std::string& path);
Copy copy_of_memmap(const StageContext& context, const SplitShare& share, const std::string& path);

/// These are empty for arrays that cannot be written as they are stored.
std::optional<Copy> copy_of_npy(const StageContext& context, const SplitShare& share,
                                const std::string& path);
std::optional<Copy> copy_of_hdf5(const StageContext& context, const SplitShare& share,
                                 const std::string& path, const std::string& key);

/// A path as a row has it, and the one that it should have. Empty if it can stay.
using Renaming = std::function<std::optional<std::pair<std::string, std::string>>(std::uint64_t row)>;

/// `rename` may be null.
Copy copy_of_metas(const StageContext& context, const SplitShare& share, const std::string& path,
                   const Renaming& rename, bool any_values = false);

/// The text of a row of a manifest with each value `from` changed to `to`. Empty if that cannot be done.
std::optional<std::string> renamed_row(const Metas& metas, std::uint64_t row, const std::string& from,
                                       const std::string& to);

}  // namespace shardwave
