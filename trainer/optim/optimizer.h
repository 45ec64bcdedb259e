#pragma once

#include <memory>

#include "shardwave/trainer/optim/optimizer_config.h"
#include "shardwave/trainer/optim/share.h"

namespace shardwave {

/// Updates this rank's share of one network from its gradients.
class Optimizer {
 public:
  static std::unique_ptr<Optimizer> make(const Shares& parameters, const OptimizerConfig& config);
  virtual ~Optimizer() = default;

  /// The host need not know whether the update will be applied: both tensors are float32 scalars on the
  /// device. The gradients count as divided by `divisor`, if it is defined, which stands for both the loss
  /// scale and clipping. Nothing changes if `skips` is 1.
  virtual void update(double learning_rate, const at::Tensor& divisor, const at::Tensor& skips) = 0;
  /// Counts the last update, which was not skipped. It must come before any other call.
  virtual void confirm() = 0;

  /// Views of all that a checkpoint needs beside results().
  virtual Shares state() const = 0;
  /// The weights to evaluate and keep, in the order of the parameters. For AdamW they are the parameters.
  virtual Shares results() const = 0;
};

}  // namespace shardwave
