#pragma once

namespace shardwave {

class Settings;

struct OptimizerConfig {
  double lr = 1e-4;
  /// Largest L2 norm of all gradients together. 0: no clipping.
  double grad_clip = 0;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-8;
  double weight_decay = 0;
};

/// Reads the `optimizer` section over a recipe's `defaults`. Other defaults come from Settings::prefer.
OptimizerConfig read_optimizer(Settings& settings, const OptimizerConfig& defaults);

}  // namespace shardwave
