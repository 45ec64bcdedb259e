#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "shardwave/loaders/options/loader_options.h"

namespace shardwave {

/// How many rows of a split have their values checked before step 0.
inline constexpr std::uint64_t kRowsChecked = 256;

/// Calls `visit` with at most `most` evenly spread rows. A row for which it throws DataError is passed over,
/// since that is for the loader to report or to replace.
template <class Visit>
void for_spread_rows(const Dataset& split, std::uint64_t most, const Visit& visit) {
  const std::uint64_t count = std::min(split.rows(), most);
  for (std::uint64_t i = 0; i < count; ++i) {
    try {
      visit(i * split.rows() / count);
    } catch (const DataError&) {
      continue;
    }
  }
}

/// The same for each source of a mixture. `visit` gets a dataset, a row and how much that row counts, which
/// is at most 1.
template <class Visit>
void for_spread_rows(std::span<const LoaderSource> sources, std::uint64_t most, const Visit& visit) {
  const bool has_weights =
      std::ranges::any_of(sources, [](const LoaderSource& source) { return source.weight.has_value(); });
  std::vector<double> weights;
  for (const LoaderSource& source : sources) {
    const auto rows = static_cast<double>(source.dataset.rows());
    weights.push_back((has_weights ? source.weight.value_or(1) : rows) /
                      std::clamp(rows, 1.0, static_cast<double>(most)));
  }
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const Dataset& dataset = sources[i].dataset;
    const double weight = weights[i] / std::ranges::max(weights);
    if (weight > 0) for_spread_rows(dataset, most, [&](std::uint64_t row) { visit(dataset, row, weight); });
  }
}

}  // namespace shardwave
