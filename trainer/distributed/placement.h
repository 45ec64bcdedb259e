#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "shardwave/trainer/distributed/team.h"
#include "shardwave/trainer/optim/share.h"

namespace shardwave {

struct TrainConfig;

/// How one network's weights and gradients lie among the ranks. All calls but shares() are collectives.
class Placement {
 public:
  /// Gives `parameters` new memory on the model's device, which holds nothing until the shares are filled and
  /// published. All three outlive the result.
  static std::unique_ptr<Placement> make(const Parameters& parameters, const TrainConfig& config,
                                         const Team& team);
  virtual ~Placement() = default;

  /// What this rank updates, in the order of the parameters.
  virtual const Shares& shares() const = 0;

  /// Adds the gradient of `weight` times `loss`. After a step's last call, each share has as its gradient the
  /// sum over all calls on all ranks.
  virtual void backward(const at::Tensor& loss, double weight, bool is_last) = 0;
  /// The L2 norm of the whole gradient, as a float64 scalar on the device, the same on all ranks.
  virtual at::Tensor gradient_norm() const = 0;
  /// After the shares have changed: drops the gradients, and lets the network compute with the new values.
  virtual void publish() = 0;

  /// While `work` runs, this rank has the whole network, and can use it without the others.
  virtual void hold_whole(const std::function<void()>& work) = 0;

  /// The most that this rank has held of weights and gradients at once, in the step that is ending.
  virtual std::uint64_t peak_bytes() const = 0;
};

/// Whether ranks hold parts of the optimiser's state, and so must make the same number of passes in a step.
bool is_sharded(const TrainConfig& config, const Team& team);

/// Of those gradients that this rank holds, as gradient_norm() gives it. Throws if one is missing.
at::Tensor own_gradient_norm(const Shares& shares);

}  // namespace shardwave
