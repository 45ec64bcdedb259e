#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/core/json_fwd.h"
#include "shardwave/dataio/dataset.h"

namespace shardwave {

struct StatisticsOptions {
  /// Empty: all.
  std::vector<std::string> columns;
  /// Measure only so many rows, spread over the split.
  std::optional<std::uint64_t> rows;
};

/// Reads the values of a column: the levels of audio, the use of codebooks, or the mean and deviation of each
/// channel. Null for text and complex numbers. Bad rows are left out, counted and warned of. The result is
/// the same for any number of threads.
Json column_statistics(const Dataset& dataset, const std::string& column, const StatisticsOptions& options,
                       const Observer& observer);

/// Writes, for read_channel_statistics(), those of one split of what summarise() gave. Throws UsageError if
/// it has none.
void save_channel_statistics(const Json& summary, const std::filesystem::path& file);

}  // namespace shardwave
