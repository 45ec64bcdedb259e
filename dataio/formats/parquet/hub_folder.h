#pragma once

#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/formats/parquet/hub_card.h"
#include "shardwave/dataio/options/open_options.h"

namespace shardwave {

/// One config of a folder of Parquet or Arrow files.
struct HubFolder {
  /// Empty if it has no configs.
  std::string config;
  /// Those of which it has files, which are relative to the folder.
  std::vector<HubSplit> splits;
  /// By a card or by `save_to_disk`, and not only by the names of files.
  bool states_splits = false;
  columnar::ClassNames classes;
};

/// A dataset as the Hugging Face hub has it, what `save_to_disk` wrote, or just such files. Empty for a
/// folder of other data. Throws UsageError unless the options choose one of its configs.
std::optional<HubFolder> find_hub_folder(const std::string& folder, const OpenOptions& options);

}  // namespace shardwave
