#include "shardwave/trainer/coding/kmeans.h"

#include <algorithm>
#include <vector>

#include "shardwave/dataio/core/permutation.h"

namespace shardwave {
namespace {

constexpr std::uint64_t kMostRounds = 100;
/// The fit ends once fewer than one in so many points change their cluster.
constexpr std::int64_t kSettled = 1000;
/// Bounds the table of distances.
constexpr std::int64_t kBlockPoints = 2048;

/// Each next centroid is a point drawn in proportion to its squared distance from the earlier ones. That
/// takes a pass for each, so it looks at a sample.
at::Tensor spread_centroids(const at::Tensor& points, std::int64_t clusters, RandomKey key) {
  const std::int64_t count = std::min(points.size(0), std::max<std::int64_t>(16'384, 8 * clusters));
  const Permutation order(static_cast<std::uint64_t>(points.size(0)), key.with("sample"));
  std::vector<std::int64_t> sampled(static_cast<std::size_t>(count));
  for (std::size_t i = 0; i < sampled.size(); ++i) sampled[i] = static_cast<std::int64_t>(order(i));
  const at::Tensor sample = points.index_select(0, at::tensor(sampled)).to(at::kDouble);
  const at::Tensor norms = sample.square().sum(1);

  std::vector<std::int64_t> chosen{0};
  at::Tensor distances;
  while (std::ssize(chosen) < clusters) {
    const std::int64_t last = chosen.back();
    const at::Tensor to_last = at::addmv(norms + norms[last], sample, sample[last], 1, -2).clamp_min_(0);
    distances = distances.defined() ? at::minimum(distances, to_last) : to_last;
    const at::Tensor running = distances.cumsum(0);
    const at::Tensor drawn = running[-1] * key.with(chosen.size()).uniform();
    chosen.push_back(std::min(count - 1, (running <= drawn).sum().item<std::int64_t>()));
  }
  return sample.index_select(0, at::tensor(chosen)).to(at::kFloat);
}

/// A centroid without points stays where it is.
at::Tensor cluster_means(const at::Tensor& points, const at::Tensor& labels, const at::Tensor& centroids) {
  const at::Tensor sums = at::zeros(centroids.sizes(), at::kDouble);
  for (std::int64_t first = 0; first < points.size(0); first += kBlockPoints) {
    sums.index_add_(0, labels.slice(0, first, first + kBlockPoints),
                    points.slice(0, first, first + kBlockPoints).to(at::kDouble));
  }
  const at::Tensor counts = at::bincount(labels, {}, centroids.size(0)).unsqueeze(1);
  return at::where(counts > 0, (sums / counts).to(at::kFloat), centroids);
}

}  // namespace

at::Tensor nearest_centroids(const at::Tensor& points, const at::Tensor& centroids) {
  const at::Tensor exact = centroids.to(at::kDouble);
  const at::Tensor norms = exact.square().sum(1);
  std::vector<at::Tensor> labels;
  // A point's own norm is the same for all centroids.
  for (const at::Tensor& block : points.split(kBlockPoints))
    labels.push_back(at::addmm(norms, block.to(at::kDouble), exact.t(), 1, -2).argmin(1));
  return at::cat(labels);
}

at::Tensor fit_centroids(const at::Tensor& points, std::int64_t clusters, RandomKey key,
                         const Observer& observer) {
  at::Tensor centroids = spread_centroids(points, clusters, key);
  at::Tensor before = at::full({points.size(0)}, -1, at::kLong);
  for (Progress progress{"clustering", "rounds"}; progress.done < kMostRounds; observer.progress(progress)) {
    const at::Tensor labels = nearest_centroids(points, centroids);
    centroids = cluster_means(points, labels, centroids);
    if ((labels != before).sum().item<std::int64_t>() * kSettled < points.size(0)) break;
    before = labels;
    ++progress.done;
  }
  return centroids;
}

}  // namespace shardwave
