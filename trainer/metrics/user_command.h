#pragma once

#include <functional>
#include <map>
#include <string>

#include "shardwave/trainer/config/train_config.h"

namespace shardwave {

/// Runs `command` with sh, unless it is empty, and returns its standard output. It gets `facts` as the
/// variables SHARDWAVE_<name>, never as part of its text. One that fails or exceeds its time only causes a
/// warning.
std::string run_user_command(const TrainConfig& config, const std::string& event, const std::string& command,
                             std::map<std::string, std::string> facts, const Observer& observer);

/// Returns `work()`, and runs `run.on_failure` if that throws.
int telling_failure(const TrainConfig& config, const Observer& observer, const std::function<int()>& work);

}  // namespace shardwave
