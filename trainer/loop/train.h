#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <vector>

#include "shardwave/dataio/core/json_fwd.h"
#include "shardwave/loaders/ranks.h"
#include "shardwave/trainer/config/train_config.h"
#include "shardwave/trainer/loop/learner.h"

namespace shardwave {

/// What a run is about to do.
struct RunPlan {
  int world_size = 1;
  /// Above 0 when it resumes.
  std::int64_t first_step = 0;
  std::uint64_t training_rows = 0;
  std::string validation_split;
  std::uint64_t validation_rows = 0;
  CropFormat crops;
  std::vector<NetworkSize> networks;
};

struct RunResult {
  std::filesystem::path checkpoint;
  std::filesystem::path metrics;
  std::vector<std::filesystem::path> samples;
  /// The last evaluation.
  Metrics validation;
};

/// Only rank 0 calls these.
struct RunObserver {
  Observer observer;
  std::function<void(const RunPlan&)> started = [](const RunPlan&) {};
  /// With each line of metrics.jsonl.
  std::function<void(const Json&)> logged = [](const Json&) {};
};

/// Checks the data and the run folder as `world_size` ranks would, and throws what they would throw at their
/// start. Writes nothing to the run folder.
RunPlan plan_run(const TrainConfig& config, int world_size, const Observer& observer);

/// Trains as one of `ranks`, from the run folder's newest checkpoint if it has one, up to `config.steps`.
/// Only rank 0 gets a result.
std::optional<RunResult> train(const TrainConfig& config, const Ranks& ranks, const RunObserver& watcher);

}  // namespace shardwave
