#pragma once

#include <map>
#include <string>

#include "shardwave/trainer/config/train_config.h"
#include "shardwave/trainer/recipes/recipe_config.h"

namespace at {
class Tensor;
}

namespace shardwave {

/// By phase and name.
using OptimizerStates = std::map<std::string, std::map<std::string, at::Tensor>>;

/// Fills the recipe's parameters from `train.init_from`, and warns of each tensor that is skipped. Returns
/// the optimisers' state with `train.init_optimizer`.
OptimizerStates load_first_weights(const InitConfig& init, const Recipe& recipe, const Observer& observer);

}  // namespace shardwave
