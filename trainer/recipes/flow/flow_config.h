#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/trainer/coding/sample_output.h"
#include "shardwave/trainer/optim/optimizer_config.h"
#include "shardwave/trainer/recipes/recipe_config.h"

// docs/recipes/flow.md describes the keys.
namespace shardwave {
RecipeKind flow_recipe();
}  // namespace shardwave

namespace shardwave::flow {

enum class Objective : std::uint8_t { kMeanFlow, kFlowMatching };
enum class TextSource : std::uint8_t { kStored, kLearned };
enum class Pooling : std::uint8_t { kStored, kTokenMean, kBoth };

struct TextConfig {
  TextSource source = TextSource::kStored;
  std::int64_t tokens = 77;
  std::int64_t width = 1024;
  Pooling pooling = Pooling::kTokenMean;
  /// Of the stored pooled vector. 0 if none is read.
  std::int64_t stored_pooled_width = 0;

  bool is_learned() const { return source == TextSource::kLearned; }
  std::int64_t pooled_width() const {
    return stored_pooled_width + (pooling == Pooling::kStored ? 0 : width);
  }
};

struct NetworkConfig {
  Objective objective = Objective::kMeanFlow;
  std::int64_t latent_dim = 20;
  std::int64_t heads = 7;
  std::int64_t head_size = 64;
  std::int64_t ffn_width = 1280;
  std::int64_t joint_blocks = 4;
  std::int64_t audio_blocks = 8;
  bool rotary = true;
  TextConfig text;

  std::int64_t width() const { return heads * head_size; }
  bool is_meanflow() const { return objective == Objective::kMeanFlow; }
};

/// Empty for what is not read.
struct Columns {
  std::string mean;
  std::string deviation;
  std::string text;
  std::string text_features;
  std::string pooled_text;
};

/// What a new run reads its frozen tensors from. Any may be empty.
struct Files {
  std::filesystem::path statistics;
  std::filesystem::path latent_mean;
  std::filesystem::path latent_deviation;
  std::filesystem::path empty_text_features;
  std::filesystem::path empty_pooled_text;
};

/// A split that is a source of its own, such as a TSV with a folder of `<row>.npz`. Either may be empty.
struct SplitFiles {
  std::filesystem::path source;
  std::filesystem::path npz_dir;
};

struct LossConfig {
  double text_dropout = 0.1;
  /// Of the times' logits.
  double time_mean = 0;
  double time_scale = 1;

  // MeanFlow's. The guided velocity is w v + k u(text) + (1 - w - k) u(no text).
  double equal_times = 0.75;
  double guidance_w = 0.3;
  double guidance_k = 0.9;
  double adaptive_gamma = 0;
  double adaptive_offset = 1e-3;
};

struct SampleConfig {
  std::int64_t steps = 1;
  double guidance = 1;
  double min_sigma = 0;
  /// The length of a prompt's samples.
  std::optional<std::int64_t> frames;
  SampleOutput output;
  std::vector<ModelName> text_encoders;
};

struct Config final : RecipeConfig {
  NetworkConfig model;
  Columns columns;
  Files files;
  /// Whether the latents' statistics include the posterior's noise.
  bool statistics_of_draws = false;
  /// For `data.source`.
  std::filesystem::path npz_dir;
  /// By the split's name.
  std::map<std::string, SplitFiles> held_out;
  LossConfig loss;
  SampleConfig sample;
  OptimizerConfig optimizer;

  std::vector<std::string> fixed_sections() const override { return {"model"}; }
  SourceSpec locate(SourceSpec source) const override;
  void check_source(const SourceSpec& located, const Dataset& split) const override;
  void request(LoaderOptions& options) const override;
  void check_columns(const Dataset& split) const override;
  void check(const CropFormat& crops) const override;
  void check_values(const Dataset& split) const override;
  std::unique_ptr<Recipe> build(const CropFormat& crops) const override;
  SampleInput sample_input() const override { return SampleInput::kRowsOrText; }

  /// Unset if neither the config nor the training crops give one.
  std::optional<std::int64_t> prompt_frames(const CropFormat& crops) const;
};

}  // namespace shardwave::flow
