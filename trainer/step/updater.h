#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "shardwave/trainer/config/train_config.h"
#include "shardwave/trainer/device/device.h"
#include "shardwave/trainer/distributed/placement.h"
#include "shardwave/trainer/metrics/running_means.h"
#include "shardwave/trainer/optim/ema.h"
#include "shardwave/trainer/optim/loss_scale.h"
#include "shardwave/trainer/optim/optimizer.h"
#include "shardwave/trainer/recipes/recipe.h"

namespace shardwave {

/// This rank's work in one step.
struct Passes {
  /// The micro-batches.
  std::vector<Batch> pieces;
  /// More than the pieces where a rank with more of them needs this one in its collectives.
  std::size_t count = 0;

  const Batch& piece(std::size_t pass) const { return pieces[std::min(pass, pieces.size() - 1)]; }
};

/// Makes the updates of one phase. The device decides whether to skip one. The host learns of that, and of
/// the losses, only after it has queued more work, so the device never runs dry.
class Updater {
 public:
  /// The last phase has the EMA, and its total is logged. `config`, `team` and `observer` outlive this
  /// object.
  Updater(Phase phase, bool is_last, const TrainConfig& config, const Team& team, const Observer& observer);

  const Phase& phase() const { return phase_; }
  Placement& placement() const { return *placement_; }
  const Optimizer& optimizer() const { return *optimizer_; }
  Ema& ema() { return ema_; }
  const Ema& ema() const { return ema_; }

  Noise noise_for(const Batch& piece) const;

  /// Queues one update, and settles the one before into `figures`. Returns the most bytes that were held of
  /// weights, gradients and optimiser state.
  std::uint64_t update(const Passes& passes, const std::function<Loss(const Batch&)>& loss_of,
                       Metrics& figures);
  /// Waits for the last update, if it has not been settled, and adds its means over the global batch to
  /// `figures`. Throws DataError, on all ranks, if it was skipped and may not be. Only then are the state,
  /// the optimiser and the EMA up to date.
  void settle(Metrics& figures);

  bool has_queued(std::int64_t step) const { return queued_ && queued_->step == step; }

  Json state() const;
  void restore(const Json& state);

 private:
  struct Queued {
    std::int64_t step = 0;
    double rate = 0;
    std::vector<std::string> term_names;
    /// The gradient's norm, then a sum and a count for each term.
    Readback results;
  };

  bool scales_loss() const { return config_.precision == Precision::kFloat16; }
  /// Returns a sum and a count for each term.
  NamedTensors backpropagate(const Passes& passes, const std::function<Loss(const Batch&)>& loss_of,
                             Metrics& figures);
  void skip(std::int64_t step);

  Phase phase_;
  bool is_last_;
  const TrainConfig& config_;
  const Team& team_;
  const Observer& observer_;
  std::unique_ptr<Placement> placement_;
  std::unique_ptr<Optimizer> optimizer_;
  std::uint64_t optimizer_bytes_ = 0;
  Ema ema_;
  LossScale scale_;
  std::optional<Queued> queued_;
  /// Those that were applied, which drive the schedule.
  std::int64_t updates_ = 0;
  std::int64_t skipped_in_a_row_ = 0;
};

}  // namespace shardwave
