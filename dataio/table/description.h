#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace shardwave {

inline constexpr std::string_view kDescriptionName = "dataset.json";
inline constexpr std::string_view kDescriptionFormat = "shardwave-dataset";
inline constexpr int kDescriptionVersion = 2;
/// A prepared dataset without the encoding `pcm` or a channel mask has nothing that older readers lack.
inline constexpr int kPlainDescriptionVersion = 1;
/// A folder with the unfinished work, which lies in a dataset's folder from the start of `prepare` until its
/// dataset.json is in place.
inline constexpr std::string_view kUnfinishedMarkerName = ".shardwave-unfinished";
/// Holds what `stage` knows of the folder that it lies in. Readers share a lock on the second file, in it.
inline constexpr std::string_view kStageFolderName = ".shardwave-stage";
inline constexpr std::string_view kStageLeaseName = "in-use";
/// In that folder too: the relative path of all that `stage` writes, each followed by a NUL.
inline constexpr std::string_view kStageNamesName = "names";
/// What `stage` writes last, for trainers that wait for it.
inline constexpr const char* kStageDoneName = "done.txt";

/// Where a prepared dataset's description goes when rows are appended.
inline std::string earlier_description_name(std::int64_t revision) {
  return "dataset." + std::to_string(revision) + ".json";
}

}  // namespace shardwave
