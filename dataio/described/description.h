#pragma once

#include <string_view>

namespace shardwave {

inline constexpr std::string_view kDescriptionName = "dataset.json";
inline constexpr std::string_view kDescriptionFormat = "shardwave-dataset";
inline constexpr int kDescriptionVersion = 1;
/// Lies in a folder from the start of `prepare` until its dataset.json is in place.
inline constexpr std::string_view kUnfinishedMarkerName = ".shardwave-unfinished";

}  // namespace shardwave
