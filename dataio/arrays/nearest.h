#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace shardwave {

/// Fills `labels` with the number of the first centroid that is nearest to each point. Both are rows of
/// `width` values. Distances are Euclidean, and summed in float64 in one order.
void find_nearest(std::span<const float> points, std::span<const float> centroids, std::size_t width,
                  std::span<std::int64_t> labels);

}  // namespace shardwave
