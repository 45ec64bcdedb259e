#pragma once

#include "shardwave/trainer/loop/train.h"

namespace shardwave::cli {

/// Prints the plan, progress, losses and warnings on stderr.
RunObserver console_run_observer(const TrainConfig& config);

// These print on stdout.
void print_plan(const TrainConfig& config, const RunPlan& plan, bool as_json);
void print_result(const TrainConfig& config, const RunResult& result, bool as_json);

}  // namespace shardwave::cli
