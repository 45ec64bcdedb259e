#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/core/error.h"
#include "shardwave/trainer/coding/sample_output.h"
#include "shardwave/trainer/optim/optimizer_config.h"
#include "shardwave/trainer/recipes/nar/lhotse_codes.h"
#include "shardwave/trainer/recipes/nar/tokenizer.h"
#include "shardwave/trainer/recipes/recipe_config.h"
#include "shardwave/trainer/recipes/shared/column_checks.h"

// docs/recipes/nar.md explains each key.
namespace shardwave {

struct NarTransformerConfig {
  std::int64_t width = 1024;
  std::int64_t layers = 12;
  std::int64_t heads = 16;
  std::int64_t head_size = 16;
  std::int64_t feedforward = 4096;
  std::int64_t text_vocabulary = 8192;
  std::int64_t codebooks = 8;
  std::int64_t codebook_size = 1024;
  std::int64_t positions = 8192;
  double dropout = 0.1;
  bool share_code_table = true;
  bool mask_padding = true;
};

struct TranscriptConfig {
  std::shared_ptr<const Tokenizer> tokenizer;
  bool clean = true;
  double sample_probability = 0.7;
  double alpha = 0.1;

  /// Without a `key`, the best segmentation.
  Tokens tokens_of(std::string_view text, std::optional<RandomKey> key) const;
};

struct NarConfig final : RecipeConfig {
  std::string codes_column;
  std::string text_column;
  std::optional<double> frame_rate_hz;
  std::optional<LhotseCodes> lhotse;
  /// The filters of the section `data`, since rows that they leave out need not fit the model.
  std::vector<std::string> where;
  std::optional<double> min_seconds;
  std::optional<double> max_seconds;
  std::int64_t min_prompt_frames = 225;
  TranscriptConfig transcripts;
  NarTransformerConfig model;
  OptimizerConfig optimizer;
  SampleOutput output;
  std::optional<std::int64_t> sample_prompt_frames;

  std::vector<std::string> fixed_sections() const override;
  SourceSpec locate(SourceSpec source) const override { return lhotse ? lhotse->locate(source) : source; }
  void request(LoaderOptions& options) const override;
  void check(const CropFormat& crops) const override;
  void check_source(const SourceSpec& located, const Dataset& split) const override;
  std::unique_ptr<Recipe> build(const CropFormat& crops) const override;
  SampleInput sample_input() const override { return SampleInput::kRows; }

  Vocabulary vocabulary() const { return {codes_column, model.codebook_size, "model.codebook_size"}; }
  /// Why the model has too few positions for a row of so many `tokens` and `frames`. Empty if it has enough.
  std::optional<DataError> misfit(const Place& place, std::int64_t tokens, std::int64_t frames) const;
};

RecipeKind nar_recipe();

}  // namespace shardwave
