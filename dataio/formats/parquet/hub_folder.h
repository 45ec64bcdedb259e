#pragma once

#include <optional>
#include <string>

#include "shardwave/dataio/formats/parquet/hub_files.h"
#include "shardwave/dataio/options/open_options.h"

namespace shardwave {

/// A dataset as the Hugging Face hub has it, what `save_to_disk` wrote, or just such files. Empty for a
/// folder of other data. Throws UsageError unless the options choose one of its configs.
std::optional<HubFolder> find_hub_folder(const std::string& folder, const OpenOptions& options);

}  // namespace shardwave
