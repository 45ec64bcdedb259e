#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/trainer/optim/optimizer_config.h"
#include "shardwave/trainer/recipes/recipe_config.h"
#include "shardwave/trainer/recipes/waveform_diffusion/noise_tables.h"

// docs/recipes/waveform-diffusion.md explains each key.
namespace shardwave {

struct WaveformTransformerConfig {
  std::int64_t in_channels = 3;
  std::int64_t length = 6000;
  std::int64_t patch_size = 10;
  std::int64_t hidden_size = 384;
  std::int64_t depth = 12;
  std::int64_t num_heads = 6;
  double mlp_ratio = 4;
  std::int64_t condition_slot_count = 0;
};

struct GaussianDiffusionConfig {
  /// Of the clean signal, given the first noisy step.
  enum class Likelihood : std::uint8_t { kDiscrete, kContinuous };

  std::int64_t steps = 1000;
  NoiseSchedule schedule = NoiseSchedule::kLinear;
  bool predict_xstart = false;
  bool learn_sigma = true;
  bool sigma_small = false;
  bool rescale_learned_sigmas = false;
  bool use_kl = false;
  Likelihood likelihood = Likelihood::kDiscrete;
};

struct WaveformSamplerConfig {
  enum class Kind : std::uint8_t { kAncestral, kDdim };

  Kind kind = Kind::kAncestral;
  std::vector<std::int64_t> steps;
  double eta = 0;
  bool clip = false;
  double guidance = 1;
  /// For the first slots of all samples. Empty: those of held-out rows.
  std::vector<double> conditions;
  std::optional<std::int64_t> wav_rate_hz;
};

struct WaveformDiffusionConfig final : RecipeConfig {
  enum class Normalize : std::uint8_t { kNone, kPeak, kStd };

  std::string column;
  /// To which the loader converts the rows.
  std::optional<std::int64_t> sample_rate_hz;
  Normalize normalize = Normalize::kNone;
  std::vector<std::string> condition_fields;
  double condition_dropout = 0.1;
  WaveformTransformerConfig model;
  GaussianDiffusionConfig diffusion;
  WaveformSamplerConfig sampler;
  OptimizerConfig optimizer;

  std::vector<std::string> fixed_sections() const override;
  void request(LoaderOptions& options) const override;
  void check(const CropFormat& crops) const override;
  void check_values(const Dataset& split) const override;
  std::unique_ptr<Recipe> build(const CropFormat& crops) const override;
  SampleInput sample_input() const override;
};

RecipeKind waveform_diffusion_recipe();

/// RecipeKind::translate for the YAML of the SWaG trainer.
Json translate_swag_config(const Json& document, const std::filesystem::path& file);

}  // namespace shardwave
