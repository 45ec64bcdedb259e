#pragma once

#include <string>
#include <vector>

#include "shardwave/dataio/formats/parquet/hub_card.h"

namespace shardwave {

/// The splits that the hub gives files for which no card names any. `files` start with `folder` and a slash,
/// unless it is empty. Those that the hub would leave out are the split "unassigned".
std::vector<HubSplit> splits_by_hub_names(const std::vector<std::string>& files, const std::string& folder);

/// For files like train-00003-of-00010.parquet, a warning if some of their kind are missing. Else empty.
std::string missing_shards_warning(const std::vector<std::string>& files);

}  // namespace shardwave
