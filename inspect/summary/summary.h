#pragma once

#include <optional>
#include <string>

#include "shardwave/dataio/core/json_fwd.h"
#include "shardwave/dataio/options/open_options.h"
#include "shardwave/inspect/statistics/statistics.h"

namespace shardwave {

/// What `shardwave inspect --json` prints: the rows, fields and columns of one split, or of all. It indexes
/// what is not indexed yet. Rows with faults are counted and warned of; a column with no readable row is an
/// error. It reads no values, unless `statistics` are wanted.
Json summarise(const std::string& source, const std::optional<std::string>& split, const OpenOptions& options,
               const std::optional<StatisticsOptions>& statistics = {});

}  // namespace shardwave
