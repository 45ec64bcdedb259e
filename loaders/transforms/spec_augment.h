#pragma once

#include "shardwave/loaders/transforms/built_in.h"

namespace shardwave::transforms {

struct SpecAugmentOptions {
  static constexpr const char* kName = "spec_augment";

  std::string column = "mel";
  double probability = 0.9;
  int band_masks = 2;
  int max_bands = 27;
  int frame_masks = 10;
  int max_frames = 100;
  double max_share = 0.15;
  std::optional<double> fill;
};

OptionTable options_of(SpecAugmentOptions& options);

/// Masks runs of bands and of frames in features. Their padding stays as it is.
TransformPtr spec_augment(SpecAugmentOptions options);

}  // namespace shardwave::transforms
