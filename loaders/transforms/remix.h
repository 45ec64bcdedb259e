#pragma once

#include "shardwave/loaders/transforms/built_in.h"

namespace shardwave::transforms {

struct RemixOptions {
  static constexpr const char* kName = "remix";

  std::vector<std::string> stems;
  std::string mixture = "mixture";
  double probability = 1;
  std::pair<double, double> scale{0.25, 1.25};
  bool flip_signs = true;
  bool swap_channels = true;
};

OptionTable options_of(RemixOptions& options);

/// Takes each stem but the first from another row, scales and flips all of them, and sums the mixture anew.
TransformPtr remix(RemixOptions options);

}  // namespace shardwave::transforms
