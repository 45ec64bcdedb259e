#pragma once

#include <vector>

#include "shardwave/dataio/core/array.h"

namespace shardwave {

/// Whether two runs of one model could have given these, allowing for the rounding of another device or
/// precision: nine values in ten differ by no more than 5% of their mean magnitude.
bool could_be_same_values(const std::vector<Array>& first, const std::vector<Array>& second);

}  // namespace shardwave
