#pragma once

#include <cstdint>

#include "shardwave/dataio/core/array.h"
#include "shardwave/dataio/core/progress.h"
#include "shardwave/dataio/core/random.h"

// Points and centroids are float32 (count, width). No result depends on the number of threads.
namespace shardwave {

/// int64 (points).
Array nearest_centroids(const Array& points, const Array& centroids);

/// Lloyd's algorithm from a k-means++ start. There are at least as many points as clusters.
Array fit_centroids(const Array& points, std::int64_t clusters, RandomKey key, const Observer& observer);

}  // namespace shardwave
