#include "predictor_config.h"

#include <fmt/core.h>

#include "shardwave/trainer/config/settings.h"

namespace shardwave {

void PredictorConfig::check(const CropFormat& crops) const {
  if (crops.frames > taps) return;
  throw UsageError({}, fmt::format("crops of {} samples are too short for model.taps={}", crops.frames, taps),
                   "raise data.seconds");
}

RecipeKind predictor_recipe() {
  const auto read = [](Settings& settings) -> std::shared_ptr<const RecipeConfig> {
    settings.prefer({{"data.seconds", "0.5"}});
    auto config = std::make_shared<PredictorConfig>();
    config->taps = settings.number("model.taps", config->taps, {1, 4096});
    config->optimizer = read_optimizer(settings, {.lr = 0.01});
    return config;
  };
  return {.name = "predictor", .read = read};
}

}  // namespace shardwave
