#pragma once

#include <memory>
#include <string>
#include <vector>

#include "shardwave/dataio/core/json_fwd.h"

namespace shardwave {

class Transform;

/// Transforms in the order in which they apply, as an option.
struct TransformList : std::vector<std::shared_ptr<const Transform>> {
  using vector::vector;

  /// Null if it is empty.
  Json to_json() const;
  /// From a list such as [{"noise": {"source": "musan/"}}, {"mel": "whisper"}, "spec_augment"]. Throws
  /// UsageError for one that is not built in, or a wrong setting.
  static TransformList from_json(const Json& list);
};

/// The name in what Transform::json() gives.
std::string transform_name(const Json& transform);
bool is_built_in_transform(const std::string& name);
/// Of each built-in transform, its options with their defaults and help, for the manual.
Json built_in_transform_options();

/// An evaluation's: without the random ones, but with what they keep.
TransformList without_draws(const TransformList& list);

}  // namespace shardwave
