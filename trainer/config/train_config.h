#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "shardwave/dataio/core/json.h"
#include "shardwave/loaders/loader_options.h"
#include "shardwave/trainer/optim/schedule.h"
#include "shardwave/trainer/recipes/recipe_config.h"

namespace shardwave {

/// The `run` section. An interval of 0 means never, apart from the end of the run.
struct RunConfig {
  std::filesystem::path dir;
  std::int64_t log_every = 0;
  std::int64_t eval_every = 0;
  std::int64_t eval_batches = 0;
  std::int64_t checkpoint_every = 0;
  /// 0 keeps all.
  std::int64_t keep_checkpoints = 0;
  std::int64_t samples = 0;
  double sample_seconds = 0;
};

/// All settings of a run. docs/training.md describes the keys.
struct TrainConfig {
  std::shared_ptr<const RecipeConfig> recipe;

  std::string source;
  /// Without the ranks and the observer.
  LoaderOptions loader;
  std::int64_t global_batch_size = 0;
  std::optional<std::string> val_split;

  std::int64_t steps = 0;
  std::uint64_t seed = 0;
  std::optional<int> threads;
  Schedule schedule;
  RunConfig run;
  std::chrono::seconds timeout{};

  /// Every key, by its dotted name, with the value in effect.
  Json resolved;
};

/// Reads a YAML or JSON file and applies `overrides` ("key=value"). Throws one UsageError for the first
/// fault.
TrainConfig load_train_config(const std::string& path, std::span<const std::string> overrides);

/// Compares `config` with the resolved config that `checkpoint` was saved with. Throws UsageError for a
/// change that a run cannot survive, and describes the others.
std::vector<std::string> changes_since(const Json& saved, const TrainConfig& config,
                                       const std::string& checkpoint);

}  // namespace shardwave
