#pragma once

#include <map>
#include <string>
#include <vector>

#include "shardwave/dataio/core/json_fwd.h"

namespace shardwave {

/// For some class fields, the names of their classes in the order of their numbers, as an option.
struct ClassNames : std::map<std::string, std::vector<std::string>> {
  using map::map;

  /// Null if it is empty.
  Json to_json() const;
  /// Throws UsageError for anything but an object of lists.
  static ClassNames from_json(const Json& object);
};

}  // namespace shardwave
