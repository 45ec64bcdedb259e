#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "shardwave/dataio/metas/open_metas.h"
#include "shardwave/sharder/stage/copies.h"

namespace shardwave {

/// A path as a row has it, and the one that it should have. Empty if it can stay.
using Renaming = std::function<std::optional<std::pair<std::string, std::string>>(std::uint64_t row)>;

/// The share's rows of the metas at `path`, as they were written, under no name yet. `rename` may be null.
Copy copy_of_metas(const StageContext& context, const SplitShare& share, const std::string& path,
                   const Renaming& rename, bool any_values = false);

/// The text of a row of a manifest with each value `from` changed to `to`. Empty if that cannot be done.
std::optional<std::string> renamed_row(const MetasFile& metas, std::uint64_t row, const std::string& from,
                                       const std::string& to);

}  // namespace shardwave
