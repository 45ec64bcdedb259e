#pragma once

#include "shardwave/loaders/transforms/transform_list.h"

namespace shardwave {

/// The transforms that a loader's state records. A program's own, which no JSON can make again, are there in
/// name only: they have no partners, and must not be applied.
TransformList transforms_in_state(const Json& state);

/// The names of those.
std::vector<std::string> foreign_transforms(const TransformList& list);

}  // namespace shardwave
