#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/options/source_spec.h"
#include "shardwave/loaders/options/loader_options.h"
#include "shardwave/sharder/python/arithmetic.h"
#include "shardwave/trainer/config/ema_config.h"
#include "shardwave/trainer/config/schedule.h"
#include "shardwave/trainer/config/settings.h"

namespace shardwave {

class RecipeConfig;

/// Weights & Biases is on if there is a project.
struct WandbConfig {
  std::optional<std::string> project;
  std::optional<std::string> entity;
  std::optional<std::string> name;
  std::optional<std::string> id;
};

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

  bool intervals_in_epochs = false;
  /// Checkpoints that are made and never deleted.
  std::int64_t keep_every = 0;
  std::vector<std::int64_t> keep_steps;
  std::optional<std::string> best_metric;
  bool best_is_highest = false;
  bool tensorboard = true;
  WandbConfig wandb;
  bool eval_on_training = false;

  /// Whether a run that has come from step `before` to `step` has reached or jumped over one of those.
  bool keeps(std::int64_t before, std::int64_t step) const;
};

/// The user's shell commands. Empty: none.
struct CommandsConfig {
  std::string on_evaluation;
  std::string on_finish;
  std::string on_stop;
  std::string on_failure;
  std::chrono::seconds timeout{};
};

struct ProfileConfig {
  /// Counted from 1.
  std::vector<std::int64_t> steps;
  std::int64_t every = 0;
  bool memory = true;
  std::int64_t rows = 0;
};

/// One rule of `train.rename`.
struct Renaming {
  std::string from;
  std::string to;
};

/// Where a new run's weights come from.
struct InitConfig {
  std::filesystem::path from;
  std::string key;
  bool strict = true;
  bool optimizer = false;
  /// For `train.fork_from` too.
  std::vector<Renaming> renamings;
};

/// `data.source`, or one of `data.sources`.
struct RunSource {
  /// As the user gave it, with the training split. RecipeConfig::locate tells where a split lies.
  SourceSpec spec;
  /// For its metrics in a mixture.
  std::string name;
  std::optional<std::string> val_split;
  /// They are left out from the step at which the run goes on.
  std::vector<std::int64_t> exclude_rows;
};

/// Deliberate changes to the order, which hold from the step at which the run goes on.
struct OrderChanges {
  std::filesystem::path exclude;
  /// Pairs of a first step and an end.
  std::vector<std::int64_t> skip_steps;
  bool new_data = false;
};

enum class DeviceKind : std::uint8_t { kAuto, kCpu, kCuda };
enum class Strategy : std::uint8_t { kDdp, kShardGradOp, kFullShard };

/// All settings of a run. docs/training.md describes the keys.
struct TrainConfig {
  std::shared_ptr<const RecipeConfig> recipe;

  std::vector<RunSource> sources;
  /// Without the ranks and the observer.
  LoaderOptions loader;
  /// 0 with a budget of seconds.
  std::int64_t global_batch_size = 0;
  std::optional<std::string> test_split;
  OrderChanges order_changes;

  std::int64_t steps = 0;
  /// Whichever comes first ends the run.
  std::optional<std::int64_t> epochs;
  std::uint64_t seed = 0;
  std::optional<int> threads;
  std::optional<std::int64_t> micro_batch_size;
  Precision precision = Precision::kFloat32;
  bool tf32 = false;
  /// With TF32, what a GPU runs in where the user has not set those two.
  std::optional<Precision> gpu_precision;
  bool sets_precision = false;
  bool sets_tf32 = false;
  double first_loss_scale = 1;
  /// How many updates in a row may be skipped for a gradient that is not finite.
  std::int64_t skippable_updates = 0;
  InitConfig init;
  std::filesystem::path fork_from;

  Schedule schedule;
  EmaConfig ema;
  RunConfig run;
  CommandsConfig commands;
  ProfileConfig profile;
  std::int64_t sample_batch_size = 1;
  std::chrono::seconds timeout{};

  /// Every key, by its dotted name, with the value in effect.
  Json resolved;
  /// The sections and keys that cannot change when a run resumes.
  std::vector<std::string> fixed_keys;
  /// The keys that name files and folders, with where those are. Empty where one is unset.
  std::map<std::string, std::filesystem::path> paths;

  DeviceKind device = DeviceKind::kAuto;
  Strategy strategy = Strategy::kDdp;
  bool activation_checkpointing = false;

  /// Whether `fork_from` is another trainer's checkpoint. Ours are folders.
  bool forks_pytorch_run() const;
};

/// Reads a YAML or JSON file and applies `overrides` ("key=value"). Throws one UsageError for the first
/// fault.
TrainConfig load_train_config(const std::string& path, std::span<const std::string> overrides);

/// The same from the `resolved` config that `file` holds, of a run that was started in the folder `origin`.
TrainConfig stored_train_config(const Json& resolved, const std::string& file,
                                const std::filesystem::path& origin, std::span<const std::string> overrides);

/// Reads all keys but the recipe's, which come first.
TrainConfig read_train_config(Settings& settings);
/// Those of the section `data` that all recipes have.
void read_data(Settings& settings, TrainConfig& config);
/// Throws UsageError for an option of a Python trainer that has another form here.
void refuse_foreign_options(std::span<const ConfigEntry> entries);

/// With a batch that is given for each rank turned into the global one.
TrainConfig on_ranks(TrainConfig config, int world_size);
/// Spells the options for data as the keys of `config`, and others as flags.
Spelling as_keys_of(const TrainConfig& config);

/// The key `device`.
DeviceKind read_device(Settings& settings);
const char* name_of(Precision precision);

/// Puts the `device` that was found into `config`, with the precision that goes with it.
void set_device(TrainConfig& config, DeviceKind device);

/// Takes the precision and TF32 from the `saved` resolved config of a run, unless the user has set them.
void keep_precision(TrainConfig& config, const Json& saved);

/// With all that is given in epochs turned into steps.
TrainConfig in_steps(TrainConfig config, std::int64_t steps_per_epoch);

/// Compares `config` with the resolved config that `checkpoint` was saved with. Throws UsageError for a
/// change that a run cannot survive, and describes the others.
std::vector<std::string> changes_since(const Json& saved, TrainConfig config, const std::string& checkpoint);

/// For a resolved config that is passed on. The user's commands may hold addresses and secrets.
Json without_commands(Json resolved);

}  // namespace shardwave
