#include "shardwave/dataio/arrays/nearest.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "shardwave/dataio/arrays/nearest.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace shardwave::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Doubles = hn::CappedTag<double, 8>;
constexpr std::size_t kPointsAtOnce = 4;

/// The products of four points with a panel of (width, two vectors of centroids), as (point, centroid).
void multiply_panel(const double* points, const double* panel, std::size_t width, double* out) {
  const Doubles d;
  const std::size_t lanes = hn::Lanes(d);
  // Vectors cannot be kept in an array on all CPUs.
  // NOLINTNEXTLINE(readability-isolate-declaration)
  auto a0 = hn::Zero(d), a1 = a0, b0 = a0, b1 = a0, c0 = a0, c1 = a0, d0 = a0, d1 = a0;
  for (std::size_t i = 0; i < width; ++i) {
    const auto low = hn::LoadU(d, panel + (2 * lanes * i));
    const auto high = hn::LoadU(d, panel + (2 * lanes * i) + lanes);
    const auto add = [&](std::size_t point, auto& first, auto& second) HWY_ATTR {
      const auto value = hn::Set(d, points[(point * width) + i]);
      first = hn::MulAdd(value, low, first);
      second = hn::MulAdd(value, high, second);
    };
    add(0, a0, a1);
    add(1, b0, b1);
    add(2, c0, c1);
    add(3, d0, d1);
  }
  const auto store = [&](std::size_t point, auto first, auto second) HWY_ATTR {
    hn::StoreU(first, d, out + (2 * lanes * point));
    hn::StoreU(second, d, out + (2 * lanes * point) + lanes);
  };
  store(0, a0, a1);
  store(1, b0, b1);
  store(2, c0, c1);
  store(3, d0, d1);
}

void label_points(std::span<const float> points, std::span<const float> centroids, std::size_t width,
                  std::span<std::int64_t> labels) {
  const std::size_t in_panel = 2 * hn::Lanes(Doubles());
  std::vector<double> exact(points.begin(), points.end());
  exact.resize((labels.size() + kPointsAtOnce) * width);
  std::vector<double> least(labels.size(), HUGE_VAL);
  std::vector<double> panel(width * in_panel);
  std::array<double, 16> norms{};
  std::array<double, kPointsAtOnce * 16> products{};
  std::ranges::fill(labels, 0);
  for (std::size_t first = 0; first * width < centroids.size(); first += in_panel) {
    const std::size_t count = std::min(in_panel, (centroids.size() / width) - first);
    norms.fill(0);
    for (std::size_t i = 0; i < width; ++i) {
      for (std::size_t k = 0; k < count; ++k) {
        const double value = centroids[((first + k) * width) + i];
        panel[(i * in_panel) + k] = value;
        norms[k] += value * value;
      }
    }
    for (std::size_t point = 0; point < labels.size(); ++point) {
      if (point % kPointsAtOnce == 0)
        multiply_panel(&exact[point * width], panel.data(), width, products.data());
      for (std::size_t k = 0; k < count; ++k) {
        // A point's own norm is the same for all centroids.
        const double distance = norms[k] - (2 * products[(point % kPointsAtOnce * in_panel) + k]);
        if (distance >= least[point]) continue;
        least[point] = distance;
        labels[point] = static_cast<std::int64_t>(first + k);
      }
    }
  }
}

}  // namespace
}  // namespace shardwave::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shardwave {

HWY_EXPORT(label_points);

void find_nearest(std::span<const float> points, std::span<const float> centroids, std::size_t width,
                  std::span<std::int64_t> labels) {
  HWY_DYNAMIC_DISPATCH(label_points)(points, centroids, width, labels);
}

}  // namespace shardwave
#endif
