#pragma once

#include <memory>

#include "shardwave/trainer/distributed/placement.h"

namespace shardwave {

/// Each rank has an equal part of the gradients. It has all weights, unless `shards_weights`: then it has
/// those of a Block only while that runs, or is about to.
std::unique_ptr<Placement> sharded_placement(const Parameters& parameters, bool shards_weights,
                                             at::ScalarType autocast, const Team& team);

}  // namespace shardwave
