#include "shardwave/sharder/encode/kmeans.h"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <vector>

#include "shardwave/dataio/arrays/nearest.h"
#include "shardwave/dataio/core/permutation.h"
#include "shardwave/sharder/encode/frames.h"

namespace shardwave {
namespace {

constexpr std::uint64_t kMostRounds = 100;
/// The fit ends once fewer than one in so many points change their cluster.
constexpr std::int64_t kSettled = 1000;
/// So many stay in a core's cache while all centroids pass.
constexpr std::size_t kBlockPoints = 128;

double squared_distance(std::span<const float> one, std::span<const float> other) {
  return std::transform_reduce(one.begin(), one.end(), other.begin(), 0.0, std::plus(),
                               [](double a, double b) { return (a - b) * (a - b); });
}

/// Each next centroid is a point drawn in proportion to its squared distance from the earlier ones. That
/// takes a pass for each, so it looks at a sample.
Array spread_centroids(const Array& points, std::int64_t clusters, RandomKey key) {
  const std::int64_t count = std::min(points.shape()[0], std::max<std::int64_t>(16'384, 8 * clusters));
  const Permutation order(static_cast<std::uint64_t>(points.shape()[0]), key.with("sample"));
  std::vector<std::span<const float>> sample;
  sample.reserve(count);
  for (std::int64_t i = 0; i < count; ++i)
    sample.emplace_back(frame_in(points, static_cast<std::int64_t>(order(i))));

  Array centroids(DType::kFloat32, {clusters, points.shape()[1]});
  std::vector<double> distances(sample.size(), HUGE_VAL);
  std::vector<double> running(sample.size());
  for (std::int64_t chosen = 0, last = 0; chosen < clusters; ++chosen) {
    std::ranges::copy(sample[last], frame_in(centroids, chosen).begin());
    tbb::parallel_for(std::int64_t{0}, count, [&](std::int64_t i) {
      distances[i] = std::min(distances[i], squared_distance(sample[i], sample[last]));
    });
    std::partial_sum(distances.begin(), distances.end(), running.begin());
    const double drawn = running.back() * key.with(chosen + 1).uniform();
    last = std::min<std::int64_t>(count - 1, std::ranges::upper_bound(running, drawn) - running.begin());
  }
  return centroids;
}

/// A centroid without points stays where it is.
void move_to_means(const Array& centroids, const Array& points, std::span<const std::int64_t> labels) {
  const std::int64_t width = points.shape()[1];
  std::vector<double> sums(centroids.values<float>().size());
  std::vector<double> counts(centroids.shape()[0]);
  for (std::int64_t point = 0; const std::int64_t label : labels) {
    const std::span sum = std::span(sums).subspan(label * width, width);
    std::ranges::transform(sum, frame_in(points, point++), sum.begin(), std::plus());
    ++counts[label];
  }
  for (std::size_t i = 0; float& value : centroids.values<float>()) {
    if (counts[i / width] > 0) value = static_cast<float>(sums[i] / counts[i / width]);
    ++i;
  }
}

}  // namespace

Array nearest_centroids(const Array& points, const Array& centroids) {
  Array labels(DType::kInt64, {points.shape()[0]});
  const auto count = static_cast<std::size_t>(points.shape()[0]);
  const auto width = static_cast<std::size_t>(points.shape()[1]);
  tbb::parallel_for(std::size_t{0}, count, kBlockPoints, [&](std::size_t first) {
    const std::size_t size = std::min(kBlockPoints, count - first);
    find_nearest(points.values<float>().subspan(first * width, size * width), centroids.values<float>(),
                 width, labels.values<std::int64_t>().subspan(first, size));
  });
  return labels;
}

Array fit_centroids(const Array& points, std::int64_t clusters, RandomKey key, const Observer& observer) {
  Array centroids = spread_centroids(points, clusters, key);
  std::vector<std::int64_t> before(points.shape()[0], -1);
  for (Progress progress{"clustering", "rounds"}; progress.done < kMostRounds; observer.progress(progress)) {
    const Array nearest = nearest_centroids(points, centroids);
    const std::span labels = nearest.values<std::int64_t>();
    move_to_means(centroids, points, labels);
    const std::int64_t changed = std::inner_product(labels.begin(), labels.end(), before.begin(),
                                                    std::int64_t{0}, std::plus(), std::not_equal_to());
    if (changed * kSettled < std::ssize(labels)) break;
    before.assign(labels.begin(), labels.end());
    ++progress.done;
  }
  return centroids;
}

}  // namespace shardwave
