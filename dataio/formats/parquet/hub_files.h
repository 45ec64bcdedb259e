#pragma once

#include <string>
#include <vector>

#include "shardwave/dataio/formats/parquet/columnar_search.h"
#include "shardwave/dataio/formats/parquet/hub_card.h"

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

/// Without classes, and without splits if there are no such files. Throws UsageError, which names `folder`,
/// unless `subset` chooses one of the card's configs.
HubFolder find_hub_files(ColumnarSearch& search, const HubCard& card, const std::string& folder,
                         const std::string& subset);

}  // namespace shardwave
