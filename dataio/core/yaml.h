#pragma once

#include <string>

#include "shardwave/dataio/core/json_fwd.h"

// NOLINTNEXTLINE(readability-identifier-naming): it is yaml-cpp's.
namespace YAML {
class Node;
}

namespace shardwave {

struct YamlRules {
  /// For the place of errors.
  std::string file;
  std::size_t most_values = 100'000;
  /// Otherwise the last of two like keys holds.
  bool refuses_repeats = true;
};

/// Throws UsageError for a value that breaks the rules, or is nested too deeply.
Json json_of_yaml(const YAML::Node& node, YamlRules rules);

/// A value as people type it: JSON, or YAML such as `[{noise: {source: musan/}}]`. Throws UsageError, in
/// which it is called `name`.
Json json_from_yaml(const std::string& text, const std::string& name);

}  // namespace shardwave
