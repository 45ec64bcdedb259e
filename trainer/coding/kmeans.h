#pragma once

#include <cstdint>

#include "shardwave/dataio/core/progress.h"
#include "shardwave/dataio/core/random.h"
#include "shardwave/trainer/nn/aten.h"

// Points and centroids are float32 (count, width). Distances are Euclidean and computed in float64, so that
// the order in which threads add does not decide which centroid is nearest.
namespace shardwave {

/// int64 (points).
at::Tensor nearest_centroids(const at::Tensor& points, const at::Tensor& centroids);

/// Lloyd's algorithm from a k-means++ start. There are at least as many points as clusters.
at::Tensor fit_centroids(const at::Tensor& points, std::int64_t clusters, RandomKey key,
                         const Observer& observer);

}  // namespace shardwave
