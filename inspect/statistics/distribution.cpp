#include "shardwave/inspect/statistics/distribution.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave {
namespace {

double percentile(const std::vector<double>& sorted, int percent) {
  const double position = static_cast<double>(sorted.size() - 1) * percent / 100;
  const auto below = static_cast<std::size_t>(position);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)],
                   position - static_cast<double>(below));
}

/// 0.3, and not 3 times 0.1.
double tidied(double edge) { return parse_number(fmt::format("{:.12g}", edge)).value_or(edge); }

std::vector<double> edges_for(double least, double most) {
  if (most - least <= 1e-9 * std::max(std::abs(least), std::abs(most))) return {least, most};
  std::vector<double> edges;
  if (least > 0 && most > 100 * least) {
    // Even bins would put nearly all into the first.
    const double growth = most > 1e4 * least ? 6 : 1.5;
    edges.push_back(tidied(std::pow(10, std::floor(std::log10(least)))));
    while (edges.back() < most) {
      const double next = tidied(round_step(edges.back() * growth));
      if (next <= least) edges.clear();
      edges.push_back(next);
    }
    return edges;
  }
  const double step = round_step((most - least) / 14);
  const double first = std::floor(least / step);
  while (edges.empty() || edges.back() < most)
    edges.push_back(tidied((first + static_cast<double>(edges.size())) * step));
  return edges;
}

Json histogram_of(const std::vector<double>& sorted) {
  const std::vector<double> edges = edges_for(sorted.front(), sorted.back());
  std::vector<std::int64_t> counts;
  auto start = sorted.begin();
  for (std::size_t i = 1; i < edges.size(); ++i) {
    const auto end = i + 1 == edges.size() ? sorted.end() : std::ranges::lower_bound(sorted, edges[i]);
    counts.push_back(end - start);
    start = end;
  }
  return {{"edges", edges}, {"counts", counts}};
}

}  // namespace

double round_step(double least) {
  const double power = std::pow(10, std::floor(std::log10(least)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power >= least) return factor * power;
  }
  return 10 * power;
}

Json describe_distribution(std::vector<double> values) {
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  if (values.empty()) return nullptr;
  std::ranges::sort(values);
  Json percentiles;
  for (const int percent : {0, 1, 5, 25, 50, 75, 95, 99, 100})
    percentiles[std::to_string(percent)] = percentile(values, percent);
  return {{"count", values.size()},
          {"mean", std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size())},
          {"percentiles", percentiles},
          {"histogram", histogram_of(values)}};
}

}  // namespace shardwave
