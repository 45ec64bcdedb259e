#pragma once

#include "shardwave/loaders/transforms/built_in.h"

namespace shardwave::transforms {

struct ReverbOptions {
  static constexpr const char* kName = "reverb";

  PartnerSource source;
  double probability = 0.5;
  double max_seconds = 10;
  std::string column;
};

OptionTable options_of(ReverbOptions& options);

/// Convolves with an impulse response that is shifted to its largest value. Each channel keeps its length and
/// its energy.
TransformPtr reverb(ReverbOptions options);

}  // namespace shardwave::transforms
