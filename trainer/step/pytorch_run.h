#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "shardwave/trainer/config/train_config.h"
#include "shardwave/trainer/recipes/recipe.h"

namespace shardwave {

/// Where a run of another trainer stood.
struct PytorchRun {
  /// The steps that it had done.
  std::int64_t step = 0;
  /// As Learner::state() has it.
  Json state = Json::object();
  /// The optimisers' state and the EMA, by the groups of a checkpoint.
  std::map<std::string, NamedTensors> tensors;
};

/// Fills the recipe's parameters from the PyTorch checkpoint in `train.fork_from`, and returns the rest of
/// it. Warns where `config` would go on otherwise than that run.
PytorchRun load_pytorch_run(const TrainConfig& config, int world_size, const Recipe& recipe,
                            const Observer& observer);

}  // namespace shardwave
