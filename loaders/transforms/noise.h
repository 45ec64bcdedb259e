#pragma once

#include "shardwave/loaders/transforms/built_in.h"

namespace shardwave::transforms {

struct NoiseOptions {
  static constexpr const char* kName = "noise";

  PartnerSource source;
  std::pair<double, double> snr_db{10, 20};
  double probability = 0.5;
  std::pair<int, int> count{1, 1};
  bool repeat = true;
  std::string column;
};

OptionTable options_of(NoiseOptions& options);

/// Adds other clips, at a level that follows from the mean energies. The crop keeps its own level.
TransformPtr noise(NoiseOptions options);

}  // namespace shardwave::transforms
