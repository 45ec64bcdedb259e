#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

// The file that `inspect --stats -o` writes, by which a trainer normalises latents. docs/inspecting.md gives
// its format.
namespace shardwave {

inline constexpr const char* kStatisticsFormat = "shardwave-statistics";

/// Of one column, over all valid frames of all rows.
struct ChannelStatistics {
  std::uint64_t frames = 0;
  std::vector<double> mean;
  /// The population's. It is 0 for a channel that never changes.
  std::vector<double> deviation;
};

/// Writes atomically.
void write_channel_statistics(const std::filesystem::path& file, const std::string& split,
                              const std::map<std::string, ChannelStatistics>& columns);

/// Throws DataError unless the file has finite statistics of so many `channels` for `column`.
ChannelStatistics read_channel_statistics(const std::filesystem::path& file, const std::string& column,
                                          std::size_t channels);

}  // namespace shardwave
