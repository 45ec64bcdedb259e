#pragma once

#include <memory>
#include <vector>

#include "shardwave/trainer/nn/parameters.h"
#include "shardwave/trainer/optim/optimizer_config.h"
#include "shardwave/trainer/run/safetensors.h"

namespace shardwave {

/// Updates one network from its gradients.
class Optimizer {
 public:
  /// `parameters` outlive the result.
  static std::unique_ptr<Optimizer> make(const Parameters& parameters, const OptimizerConfig& config);
  virtual ~Optimizer() = default;

  /// The gradients count as divided by `divisor`, which stands for both the loss scale and clipping.
  virtual void update(double learning_rate, double divisor) = 0;

  /// Views of all that a checkpoint needs beside results().
  virtual NamedArrays state() const = 0;
  /// The weights to evaluate and keep, in the order of the parameters. For AdamW they are the parameters.
  virtual std::vector<at::Tensor> results() const = 0;
};

/// The L2 norm of all gradients together.
double gradient_norm(const Parameters& parameters);
void clear_gradients(const Parameters& parameters);

}  // namespace shardwave
