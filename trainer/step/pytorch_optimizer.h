#pragma once

#include <string>
#include <vector>

#include "shardwave/trainer/step/weights.h"

namespace shardwave {

/// The state of AdamW or schedule-free AdamW, as PyTorch saved it.
struct PytorchOptimizer {
  struct Group {
    /// Of its settings in the file, such as "optimizer.param_groups.0.".
    std::string prefix;
    /// Our names.
    std::vector<std::string> members;
  };

  /// Under the names of Optimizer::state().
  NamedTensors state;
  std::vector<Group> groups;
};

/// The one in `file` that belongs to the weights of `match`, which `phase` holds by now. Throws DataError
/// with `remedy` if there is none, or if its tensors cannot be told apart.
PytorchOptimizer find_pytorch_optimizer(const WeightsFile& file, const WeightsMatch& match,
                                        const Phase& phase, const std::string& remedy);

}  // namespace shardwave
