#pragma once

#include <memory>
#include <vector>

#include "shardwave/trainer/config/train_config.h"
#include "shardwave/trainer/optim/loss_scale.h"
#include "shardwave/trainer/optim/optimizer.h"
#include "shardwave/trainer/parallel/team.h"
#include "shardwave/trainer/recipes/recipe.h"
#include "shardwave/trainer/run/running_means.h"

namespace shardwave {

/// Makes the updates of one phase.
class Updater {
 public:
  Updater(Phase phase, const TrainConfig& config, const Team& team);  // The last two outlive this object.

  const Phase& phase() const { return phase_; }
  const Optimizer& optimizer() const { return *optimizer_; }
  /// Those that were applied, which drive the schedule.
  std::int64_t updates() const { return updates_; }

  /// Leaves the gradient of the global batch, of which `pieces` are this rank's micro-batches, and adds this
  /// rank's losses to `terms`, the total under `total_name` unless that is empty.
  void backpropagate(const std::vector<Batch>& pieces, const std::string& total_name,
                     RunningMeans& terms) const;
  /// Applies or skips that gradient, the same on all ranks, and returns whether it was applied.
  bool apply(std::int64_t step, Metrics& figures, const Observer& observer);

  Json state() const;
  void restore(const Json& state);

 private:
  bool scales_loss() const { return config_.precision == Precision::kFloat16; }
  void skip(std::int64_t step, const Observer& observer);

  Phase phase_;
  const TrainConfig& config_;
  const Team& team_;
  std::unique_ptr<Optimizer> optimizer_;
  std::unique_ptr<GradientAverager> averager_;
  LossScale scale_;
  std::int64_t updates_ = 0;
  std::int64_t skipped_in_a_row_ = 0;
};

}  // namespace shardwave
