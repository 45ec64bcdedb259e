#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/trainer/coding/sample_output.h"
#include "shardwave/trainer/optim/optimizer_config.h"
#include "shardwave/trainer/recipes/recipe_config.h"
#include "shardwave/trainer/recipes/shared/column_checks.h"

namespace shardwave::latent {

/// A frozen encoder of text, which runs on each batch.
struct TextConfig {
  ModelName encoder;
  std::uint64_t checksum = 0;
  std::int64_t width = 1;
  std::int64_t tokens = 1;
  std::int64_t layer = -1;
  /// One vector for the whole text, in place of its tokens.
  bool is_pooled = false;
  /// Even if the widths are equal.
  bool projects = false;
  /// One of the two has the rows' text.
  std::string field;
  std::string column;
  /// Taken in turn by the samples, in place of that.
  std::vector<std::string> sample_texts;

  const std::string& name() const { return column.empty() ? field : column; }
};

struct ConditionerConfig {
  enum class Type : std::uint8_t { kNumber, kInt, kTokens, kT5, kClapText };

  std::string id;
  Type type = Type::kNumber;
  std::int64_t width = 0;
  /// Its field is only for data that has none called `id`.
  bool has_default_field = false;

  // Numbers and ints.
  double least = 0;
  double most = 1;
  /// Of the metas. Empty for timing that comes from the crop alone.
  std::string field;
  /// Taken in turn by the samples, in place of their rows' values.
  std::vector<double> sample_values;
  /// They were not just the demos of a config, but given for this command.
  bool are_values_asked_for = false;

  // Tokens.
  Vocabulary vocabulary;
  std::int64_t codebooks = 1;
  std::optional<double> rate_hz;

  TextConfig text;

  bool is_scalar() const { return type == Type::kNumber || type == Type::kInt; }
  bool is_text() const { return type == Type::kT5 || type == Type::kClapText; }
  bool is_tokens() const { return type == Type::kTokens; }
  bool is_crop_start() const { return is_scalar() && id == "seconds_start"; }
  bool is_row_length() const { return is_scalar() && id == "seconds_total" && field.empty(); }
  std::string key(const std::string& name) const { return "model.conditioners." + id + "." + name; }
};

/// One way into the network.
struct Route {
  /// Places in the list of conditioners.
  std::vector<std::size_t> members;
  /// 0 without members.
  std::int64_t width = 0;
};

struct DitConfig {
  std::int64_t channels = 32;
  std::int64_t patch = 1;
  std::int64_t width = 768;
  std::int64_t depth = 12;
  std::int64_t heads = 8;
  bool project_context = true;
  bool project_global = true;
  bool adaptive_norm = false;
  bool qk_norm = false;
  Route context;
  Route global;
  Route concat;
  Route prepend;

  std::int64_t head_size() const { return width / heads; }
  /// As cross-attention sees it.
  std::int64_t context_width() const { return project_context ? width : context.width; }
};

enum class Objective : std::uint8_t { kV, kRectifiedFlow };

struct LossConfig {
  bool logit_normal_times = false;
  double condition_dropout = 0.1;
  bool mask_padding = false;
  double mask_padding_dropout = 0;
  bool by_noise_level = false;
};

struct SamplerConfig {
  enum class Kind : std::uint8_t { kDpmSde, kDpm, kDdim, kEuler };

  Kind kind = Kind::kDpmSde;
  std::int64_t steps = 250;
  double eta = 0;
  double sigma_min = 0.5;
  double sigma_max = 50;
  double rho = 1;
  /// Starts from the row's latents under the noise.
  bool variation = false;
  /// One sample is made for each.
  std::vector<double> guidance{6};
  double guidance_rescale = 0;
  /// The length of a prompt's samples.
  std::optional<std::int64_t> frames;
};

struct LatentDiffusionConfig final : RecipeConfig {
  /// Latents, or with `codec` the audio that it encodes on the fly.
  std::string column;
  ModelName codec;
  double latent_scale = 1;
  std::optional<double> rate_hz;
  std::vector<ConditionerConfig> conditioners;
  DitConfig dit;
  Objective objective = Objective::kV;
  LossConfig loss;
  OptimizerConfig optimizer;
  SamplerConfig sampler;
  SampleOutput output;

  std::vector<std::string> fixed_sections() const override { return {"model", "data.codec_identity"}; }
  void request(LoaderOptions& options) const override;
  void check_columns(const Dataset& split) const override;
  void check(const CropFormat& crops) const override;
  void check_values(const Dataset& split) const override;
  std::unique_ptr<Recipe> build(const CropFormat& crops) const override;
  SampleInput sample_input() const override;
};

/// A hash of the codec's weights.
std::string codec_identity(const ModelName& codec);

void read_text_conditioner(Settings& settings, ConditionerConfig& config);
/// By those of `sample.text_encoder`.
void replace_text_encoders(Settings& settings, std::vector<ConditionerConfig>& conditioners);

/// RecipeKind::translate for a model config of stable-audio-tools.
Json translate_model_json(const Json& document, const std::filesystem::path& file);

}  // namespace shardwave::latent

namespace shardwave {

RecipeKind latent_diffusion_recipe();

}  // namespace shardwave
