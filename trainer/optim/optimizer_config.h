#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace shardwave {

class Settings;

/// Parameters with a rate or a decay of their own.
struct ParameterGroup {
  std::string name;
  /// Shell patterns for their names, such as "encoder.*".
  std::vector<std::string> match;
  double lr_scale = 1;
  std::optional<double> weight_decay;

  bool holds(const std::string& parameter) const;
};

struct OptimizerConfig {
  enum class Kind : std::uint8_t { kAdamW, kScheduleFree };

  double lr = 1e-4;
  /// Largest L2 norm of all gradients together. 0: no clipping.
  double grad_clip = 0;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-8;
  double weight_decay = 0;

  Kind kind = Kind::kAdamW;
  /// Tensors with fewer axes do not decay.
  std::int64_t decay_min_axes = 0;
  /// A parameter belongs to the first that holds it.
  std::vector<ParameterGroup> groups;
  bool scale_by_ranks = false;
  /// In schedule-free averaging, update k weighs (k + 1)^step_power times the highest rate so far^rate_power.
  double step_power = 0;
  double rate_power = 2;
};

/// Reads the `optimizer` section over a recipe's `defaults`.
OptimizerConfig read_optimizer(Settings& settings, const OptimizerConfig& defaults);

}  // namespace shardwave
