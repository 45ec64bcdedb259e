#pragma once

#include "shardwave/trainer/infer/trained_model.h"
#include "shardwave/trainer/loop/train.h"

namespace shardwave::cli {

/// Prints the plan, progress, losses and warnings on stderr.
RunObserver console_run_observer(const TrainConfig& config);

// These print on stdout.
void print_plan(const TrainConfig& config, const RunPlan& plan, bool as_json);
void print_result(const RunResult& result, bool as_json);
void print_model(const TrainedModel& model);
/// With `result` after what says which model it is.
void print_model_json(const TrainedModel& model, const Json& result);
void print_metrics(const Metrics& metrics);
void print_labelled(std::string_view label, std::string_view text);

}  // namespace shardwave::cli
