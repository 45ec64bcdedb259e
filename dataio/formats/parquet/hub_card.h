#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/columnar/hub_features.h"

namespace shardwave {

struct HubSplit {
  std::string name;
  /// Patterns, or once they are resolved, files.
  std::vector<std::string> paths;
};

struct HubConfig {
  std::string name;
  bool is_default = false;
  /// Where its patterns start. May be empty.
  std::string folder;
  /// Empty if the names of its files tell them.
  std::vector<HubSplit> splits;
};

/// What the front matter of a README.md on the Hugging Face hub says of the data.
struct HubCard {
  std::vector<HubConfig> configs;
  /// By config, with "" for those that name none.
  std::map<std::string, columnar::ClassNames> classes;
};

/// `readme` is UTF-8. Throws DataError, which names `file`, for front matter that cannot be understood.
HubCard read_hub_card(std::string_view readme, const std::string& file);

}  // namespace shardwave
