#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/core/progress.h"
#include "shardwave/sharder/output_guard.h"
#include "shardwave/trainer/config/train_config.h"
#include "shardwave/trainer/recipes/recipe_config.h"

namespace shardwave {

enum class Weights : std::uint8_t { kLive, kEma };

struct ModelOptions {
  /// "key=value".
  std::vector<std::string> overrides;
  /// Unset: the EMA if there is one.
  std::optional<Weights> weights;
  /// The relative width to synthesise from a post-hoc EMA. Unset: `ema.output_width`.
  std::optional<double> ema_width;
  /// If false, the run's `sample.codec` is forgotten, so it need not be there.
  bool makes_samples = true;
  Observer observer;
};

struct ExportSummary {
  std::int64_t tensors = 0;
  std::uint64_t bytes = 0;
};

/// A recipe with its trained weights, all frozen. It needs no data, and never changes the run.
class TrainedModel {
 public:
  /// From a run folder (its newest whole checkpoint), a checkpoint, or a file that save() wrote.
  explicit TrainedModel(const std::filesystem::path& path, const ModelOptions& options = {});
  /// The checkpoint of a run that is going on under `config`.
  TrainedModel(std::filesystem::path checkpoint, TrainConfig config, const Observer& observer);

  const TrainConfig& config() const { return config_; }
  const CropFormat& crops() const { return crops_; }
  /// An export holds only the last phase; the others are then as new.
  const Recipe& recipe() const { return *recipe_; }
  bool has_all_phases() const { return has_all_phases_; }
  std::int64_t step() const { return step_; }
  Weights weights() const { return weights_; }
  /// The checkpoint or file.
  const std::filesystem::path& source() const { return source_; }

  /// Gives LibTorch the threads and TF32 setting of this config, for a process that runs only this model.
  void take_threads(int default_threads) const;
  /// Moves the weights to the device that this process has chosen. They cannot be saved from there.
  void take_device() const;

  /// Keeps a command from writing over the model, its data, its first weights or any other file that it
  /// names. This object outlives `guard`.
  void protect_in(OutputGuard& guard) const;

  /// Writes the last phase's weights as safetensors, with the config in the metadata. Without `weight_norm`,
  /// each `weight_g` and `weight_v` become one `weight`.
  ExportSummary save(const std::filesystem::path& file, bool weight_norm = true,
                     const OutputGuard* guard = nullptr) const;

 private:
  void open_export(const ModelOptions& options);
  void open_checkpoint(const ModelOptions& options);
  void build(const Json& description, const ModelOptions& options);

  std::filesystem::path source_;
  TrainConfig config_;
  CropFormat crops_;
  std::filesystem::path started_in_;
  std::shared_ptr<const Recipe> recipe_;
  std::int64_t step_ = 0;
  Weights weights_ = Weights::kLive;
  bool has_all_phases_ = true;
};

}  // namespace shardwave
