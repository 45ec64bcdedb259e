#pragma once

#include <functional>

#include "shardwave/trainer/config/train_config.h"
#include "shardwave/trainer/recipes/recipe.h"

namespace shardwave {

/// Gives weights from elsewhere the names of `phase`: by `train.rename`, and then as the recipe does.
std::function<void(NamedTensors&)> adapter_for(const Recipe& recipe, const Phase& phase,
                                               const InitConfig& init);

}  // namespace shardwave
