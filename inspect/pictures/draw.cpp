#include "shardwave/inspect/pictures/draw.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "shardwave/dataio/arrays/to_float32.h"
#include "shardwave/inspect/rows/row_reading.h"

namespace shardwave {
namespace {

Drawing heat_map(std::span<const float> values, const TimeLayout& layout, std::optional<double> rate_hz,
                 const PictureSize& size) {
  std::vector<double> means(size.width * size.height);
  std::vector<double> finite;
  for (std::size_t i = 0; i < means.size(); ++i) {
    const auto [low, high] = items_of(i / size.width, size.height, layout.channels());
    const auto [first, end] = items_of(i % size.width, size.width, layout.frames);
    for (std::size_t c = low; c < high; ++c) {
      for (std::size_t t = first; t < end; ++t)
        means[i] += values[(((c / layout.after * layout.frames) + t) * layout.after) + (c % layout.after)];
    }
    means[i] /= static_cast<double>((high - low) * (end - first));
    if (std::isfinite(means[i])) finite.push_back(means[i]);
  }
  if (finite.empty()) finite = {0};
  std::ranges::sort(finite);
  // A few outliers would leave the rest in one colour, unless they are all that there is to see.
  std::size_t cut = finite.size() / 100;
  if (finite[cut] == finite[finite.size() - 1 - cut]) cut = 0;
  const double dark = finite[cut];
  const double bright = finite[finite.size() - 1 - cut];
  return {
      painted(means, size, dark, bright),
      fmt::format(
          "Heat map: {} across, channels 0 to {} upwards, {:.4g} to {:.4g} from dark to bright{}",
          extent_of(layout.frames, rate_hz), layout.channels() - 1, dark, bright,
          std::isfinite(std::accumulate(means.begin(), means.end(), 0.0)) ? "" : ", green where not finite")};
}

Array as_real_numbers(const Array& array) {
  if (!is_complex(array.dtype())) return to_float32(array);
  Array magnitudes(DType::kFloat32, array.shape());
  const std::span<float> out = magnitudes.values<float>();
  for_each_piece(array, [&](std::span<const double> parts, std::size_t at) {
    for (std::size_t i = 0; i < parts.size(); i += 2)
      out[(at + i) / 2] = static_cast<float>(std::hypot(parts[i], parts[i + 1]));
  });
  return magnitudes;
}

}  // namespace

Drawing draw_features(const Array& features, const PictureSize& size) {
  const Array array = as_real_numbers(features);
  if (array.bytes().empty()) throw DataError({}, "the features hold no values to draw", "choose another row");
  ArraySummary form;
  form.time_axis = std::max(0, static_cast<int>(array.shape().size()) - 1);
  return heat_map(array.values<float>(), TimeLayout(array.shape(), form), std::nullopt, size);
}

Drawing draw_value(const Dataset& dataset, const std::string& column, const ColumnValue& value,
                   const PictureSize& size) {
  const Array array = as_real_numbers(value.array);
  const std::span<const float> values = array.values<float>();
  if (values.empty())
    throw DataError({.file = dataset.source()}, fmt::format("'{}' holds no values to draw", column),
                    "choose another row");
  if (value.sample_rate_hz)
    return spectrogram(values, static_cast<std::size_t>(array.shape().at(1)), *value.sample_rate_hz, size);
  const ArraySummary& form = dataset.arrays(column).summary();
  const std::optional<double> rate_hz = form.rate ? std::optional(form.rate->hz()) : std::nullopt;
  const TimeLayout layout(array.shape(), form);
  return holds_waveforms(column) && layout.after == 1 ? spectrogram(values, layout.frames, rate_hz, size)
                                                      : heat_map(values, layout, rate_hz, size);
}

}  // namespace shardwave
