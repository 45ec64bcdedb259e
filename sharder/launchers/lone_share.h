#pragma once

#include "shardwave/dataio/dataset.h"

namespace shardwave {

/// For a job of one process that was not asked to be one. Throws UsageError if `dataset` is one node's share
/// of several, which would pass for all of the data.
void refuse_lone_share(const Dataset& dataset);

}  // namespace shardwave
