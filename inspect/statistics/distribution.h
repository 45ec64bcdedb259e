#pragma once

#include <vector>

#include "shardwave/dataio/core/json_fwd.h"

namespace shardwave {

/// The "count", "mean", "percentiles" (as numpy's) and "histogram" of the finite ones among `values`, or null
/// if there are none. The histogram has round "edges", and "counts" of what is from one edge up to the next.
Json describe_distribution(std::vector<double> values);

/// The least of 1, 2, 5, 10, 20 and so on, at any scale, that is not below `least`, which is positive.
double round_step(double least);

}  // namespace shardwave
