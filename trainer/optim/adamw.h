#pragma once

#include <cstdint>
#include <vector>

#include "shardwave/trainer/nn/parameters.h"
#include "shardwave/trainer/optim/optimizer_config.h"
#include "shardwave/trainer/run/safetensors.h"

namespace shardwave {

/// AdamW with gradient clipping, on LibTorch's fused kernel.
class AdamW {
 public:
  AdamW(const Parameters& parameters, const OptimizerConfig& config);  // `parameters` outlive this object.

  /// The L2 norm of all gradients together.
  double gradient_norm() const;
  /// Clips the gradients, whose norm is `gradient_norm`, updates the parameters and clears the gradients.
  void update(double learning_rate, double gradient_norm);

  /// Views of "step", and of "<parameter>.exp_avg" and "<parameter>.exp_avg_sq".
  NamedArrays state() const;

 private:
  std::vector<at::Tensor> gradients() const;

  const Parameters& parameters_;
  OptimizerConfig config_;
  std::vector<at::Tensor> means_;
  std::vector<at::Tensor> mean_squares_;
  at::Tensor updates_ = at::zeros({}, at::kLong);
};

}  // namespace shardwave
