#pragma once

#include "shardwave/trainer/data/train_data.h"
#include "shardwave/trainer/loop/train.h"

namespace shardwave {

/// For `data` that stands where the run goes on. Throws IoError if a disk lacks the room. Call it after all
/// other checks, so that its warnings never come ahead of an error.
RunPlan plan_of(const TrainConfig& config, const TrainData& data, std::vector<NetworkSize> networks,
                int world_size, const Observer& observer);

}  // namespace shardwave
