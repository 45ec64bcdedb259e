#pragma once

#include "shardwave/trainer/optim/optimizer_config.h"
#include "shardwave/trainer/recipes/recipe_config.h"

namespace shardwave {

struct PredictorConfig final : RecipeConfig {
  std::int64_t taps = 16;
  OptimizerConfig optimizer;

  std::vector<std::string> fixed_sections() const override { return {"model"}; }
  void check(const CropFormat& crops) const override;
  std::unique_ptr<Recipe> build(const CropFormat& crops) const override;
};

RecipeKind predictor_recipe();

}  // namespace shardwave
