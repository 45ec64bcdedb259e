#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "shardwave/loaders/batch.h"
#include "shardwave/trainer/nn/noise.h"
#include "shardwave/trainer/nn/parameters.h"
#include "shardwave/trainer/optim/optimizer_config.h"

namespace shardwave {

using NamedTensors = std::map<std::string, at::Tensor>;

/// All values are means over the items of this rank's batch; the loop weights them by the global batch.
struct Loss {
  at::Tensor total;
  /// For the log.
  NamedTensors terms;
};

/// One update within a step. While it runs, the parameters of the other phases are frozen.
struct Phase {
  /// Names the phase's checkpoint files and metrics.
  std::string name;
  /// Belongs to the recipe. The loss must depend on all of them.
  const Parameters* parameters = nullptr;
  OptimizerConfig optimizer;
  std::function<Loss(const Batch&, const Noise&)> loss;
};

/// What one kind of model adds to the training loop. It knows nothing of ranks, optimisers or files, and
/// takes all its randomness from the Noise that it is given.
class Recipe {
 public:
  virtual ~Recipe() = default;

  /// In the order in which a step runs them. The last one's total is logged as "loss".
  virtual std::vector<Phase> phases() const = 0;

  /// Means over the items of a held-out batch.
  virtual NamedTensors evaluate(const Batch& batch, const Noise& noise) const = 0;

  /// Sounds to listen to, made from one held-out clip. All are (channels, frames).
  virtual NamedTensors sample(const at::Tensor& clip, const Noise& noise) const = 0;
};

}  // namespace shardwave
