#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "shardwave/trainer/step/weights.h"

namespace shardwave {

/// The averages in a checkpoint of another trainer: all below a key such as `ema`, `diffusion_ema` or
/// `ema_models.1`.
class PytorchEma {
 public:
  /// Takes them out of `file`, which then has only the live weights.
  explicit PytorchEma(WeightsFile& file);

  std::size_t averages() const { return averages_.size(); }
  /// If the file says how many updates were averaged.
  std::optional<std::int64_t> updates() const { return updates_; }

  /// All of `parameters`, which hold the live weights of `match`. Those stand in for what was not averaged.
  NamedTensors average(std::size_t number, const WeightsMatch& match, const Parameters& parameters) const;

 private:
  std::filesystem::path path_;
  /// By the key that leads to each, and then by the rest of the name.
  std::map<std::string, NamedTensors> averages_;
  std::optional<std::int64_t> updates_;
};

}  // namespace shardwave
