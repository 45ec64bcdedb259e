#pragma once

#include <functional>
#include <string>

#include "shardwave/trainer/config/train_config.h"
#include "shardwave/trainer/run/safetensors.h"

namespace shardwave {

/// Gives views of a phase's optimiser state.
using OptimizerStateOf = std::function<NamedArrays(const std::string& phase)>;

/// Fills the recipe's parameters from `train.init_from`, and with `train.init_optimizer` the optimisers.
/// Warns of each tensor that is skipped.
void load_first_weights(const InitConfig& init, const Recipe& recipe, const OptimizerStateOf& optimizer_state,
                        const Observer& observer);

/// Throws what that would throw, and keeps nothing.
void check_first_weights(const TrainConfig& config, const CropFormat& crops, const Observer& observer);

}  // namespace shardwave
