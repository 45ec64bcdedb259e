#include "shardwave/loaders/transforms/spec_augment.h"

#include <fmt/core.h>

#include <algorithm>

#include "shardwave/dataio/arrays/cast.h"
#include "shardwave/dataio/audio/spectra/sums.h"
#include "shardwave/dataio/core/error.h"

namespace shardwave::transforms {
namespace {

double mean_value(const Planar& features) {
  double sum = 0;
  for (int line = 0; line < features.channels; ++line) sum += sum_of(features.channel(line));
  return sum / static_cast<double>(features.channels * features.frames);
}

/// Fills so many runs along one axis of `features`, each of up to `widest` places.
void mask_runs(const Planar& features, std::size_t axis, std::int64_t runs, std::int64_t widest, float fill,
               RandomKey key) {
  const std::int64_t length = axis == 0 ? features.channels : features.frames;
  for (std::int64_t run = 0; run < runs; ++run) {
    const std::int64_t width = up_to(std::min(widest, length), key.with(run).with("width"));
    const std::int64_t first = up_to(length - width, key.with(run).with("first"));
    const Planar masked = axis == 0 ? Planar{features.data + (first * features.stride),
                                             static_cast<int>(width), features.frames, features.stride}
                                    : features.slice(first, width);
    for (int line = 0; line < masked.channels; ++line) std::ranges::fill(masked.channel(line), fill);
  }
}

class FeatureMasks : public BuiltIn<SpecAugmentOptions> {
 public:
  using BuiltIn::BuiltIn;

  void apply(Example& example, std::span<const Planar> /*partners*/, RandomKey key) const override {
    const auto found = example.arrays.find(options().column);
    if (found == example.arrays.end() || found->second.array.shape().size() != 2 ||
        !is_floating(found->second.array.dtype())) {
      throw UsageError(
          {}, fmt::format("spec_augment needs '{}' as floating-point bands and frames", options().column),
          "name another column");
    }
    Example::Values& values = found->second;
    if (!happens(options().probability, key) || values.array.bytes().empty() || values.frames() == 0) return;
    const Array floats = cast(values.array, DType::kFloat32);
    const Shape& shape = floats.shape();
    const std::int64_t frames = values.frames();
    const bool is_time_last = values.time_axis == 1;
    const Planar features{floats.values<float>().data(), static_cast<int>(is_time_last ? shape[0] : frames),
                          is_time_last ? frames : shape[1], shape[1]};
    const auto fill = static_cast<float>(options().fill ? *options().fill : mean_value(features));
    mask_runs(features, 1 - values.time_axis, options().band_masks, options().max_bands, fill,
              key.with("bands"));

    // A short clip gets fewer masks, so that those do not become tiny.
    const auto most = static_cast<std::int64_t>(options().max_share * static_cast<double>(frames));
    const std::int64_t runs = std::min<std::int64_t>(
        options().frame_masks, (most + options().max_frames - 1) / options().max_frames);
    if (runs > 0)
      mask_runs(features, values.time_axis, runs, std::min<std::int64_t>(options().max_frames, most / runs),
                fill, key.with("frames"));
    values.array = cast(floats, values.array.dtype());
  }

  bool is_random() const override { return true; }
  bool needs_audio() const override { return false; }

  TransformPtr fit(ExampleForm& form) const override {
    form.require_array(SpecAugmentOptions::kName, options().column);
    return nullptr;
  }
};

}  // namespace

OptionTable options_of(SpecAugmentOptions& options) {
  return {{options.column, "column", "The features, which may also be a stored column"},
          {options.probability, "probability", "The chance that a crop is masked", {0, 1}},
          {options.band_masks, "band_masks", "How many runs of bands are masked", {0, 1000}},
          {options.max_bands, "max_bands", "The most bands in each", {1, 1e6}},
          {options.frame_masks, "frame_masks", "How many runs of frames are masked, at most", {0, 1000}},
          {options.max_frames, "max_frames", "The most frames in each", {1, 1e6}},
          {options.max_share, "max_share", "The largest fraction of the frames that the masks cover", {0, 1}},
          {options.fill, "fill", "The value in the masks. Default: the features' mean", {-1e30, 1e30}}};
}

TransformPtr spec_augment(SpecAugmentOptions options) {
  return std::make_shared<FeatureMasks>(std::move(options));
}

}  // namespace shardwave::transforms
