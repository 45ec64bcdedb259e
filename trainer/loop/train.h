#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <vector>

#include "shardwave/dataio/core/json_fwd.h"
#include "shardwave/loaders/options/loader_reports.h"
#include "shardwave/loaders/options/ranks.h"
#include "shardwave/trainer/config/train_config.h"
#include "shardwave/trainer/recipes/recipe_config.h"
#include "shardwave/trainer/step/learner.h"

namespace shardwave {

/// The rows of one of TrainConfig::sources that pass the filters.
struct PlannedSource {
  std::uint64_t training_rows = 0;
  std::string validation_split;
  std::uint64_t validation_rows = 0;
  /// The training rows that do not pass them.
  std::uint64_t filtered_rows = 0;
};

/// What a run is about to do.
struct RunPlan {
  int world_size = 1;
  /// Above 0 when it resumes.
  std::int64_t first_step = 0;
  std::vector<PlannedSource> sources;
  CropFormat crops;
  std::vector<NetworkSize> networks;
  /// A run that resumes may have others than its config.
  Precision precision = Precision::kFloat32;
  bool tf32 = false;
  std::int64_t last_step = 0;
  std::int64_t steps_per_epoch = 0;
  std::uint64_t checkpoint_bytes = 0;
  /// With a cache: what it needs, and how large it can get.
  std::optional<CacheSizes> cache;
  std::uint64_t cache_room_bytes = 0;
};

struct RunResult {
  std::filesystem::path checkpoint;
  std::filesystem::path metrics;
  std::vector<std::filesystem::path> samples;
  /// The last evaluation.
  Metrics validation;
  std::int64_t step = 0;
  /// It was asked to, before its last step.
  bool stopped = false;
  std::optional<std::filesystem::path> best_checkpoint;
  /// Of sampling `data.test_split`.
  Metrics test_scores;
};

/// Only rank 0 calls the first three.
struct RunObserver {
  Observer observer;
  std::function<void(const RunPlan&)> started = [](const RunPlan&) {};
  /// With each line of metrics.jsonl.
  std::function<void(const Json&)> logged = [](const Json&) {};
  /// Asked after each step. If it says so on any rank, all save and stop.
  std::function<bool()> wants_stop = [] { return false; };
  /// Called when that will not be asked again.
  std::function<void()> stepping_ended = [] {};
  /// Called between two steps, before each checkpoint.
  std::function<void()> saving = [] {};
};

/// Checks the data, the room on the disks, the first weights and the run folder as `world_size` ranks would,
/// and throws what they would throw at their start. Writes nothing to the run folder.
RunPlan plan_run(const TrainConfig& config, int world_size, const Observer& observer);

/// Trains as one of `ranks`, from the run folder's newest checkpoint if it has one, up to `config.steps`.
/// Only rank 0 gets a result. The config has its device from set_device.
std::optional<RunResult> train(const TrainConfig& config, const Ranks& ranks, const RunObserver& watcher);

}  // namespace shardwave
