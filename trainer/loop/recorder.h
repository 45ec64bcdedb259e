#pragma once

#include <cstdint>
#include <optional>
#include <set>

#include "shardwave/trainer/checkpoint/run_folder.h"
#include "shardwave/trainer/infer/sampling.h"
#include "shardwave/trainer/loop/saving.h"
#include "shardwave/trainer/loop/train.h"
#include "shardwave/trainer/metrics/metrics_log.h"
#include "shardwave/trainer/metrics/tensorboard.h"
#include "shardwave/trainer/metrics/wandb.h"

namespace shardwave {

/// Rank 0's part of a run: all that goes into the run folder, and the user's commands.
class Recorder {
 public:
  /// Goes on from `resumed`, or from nothing, and drops what the claimed `folder` holds beyond that. `config`
  /// and `watcher` outlive this object.
  Recorder(const TrainConfig& config, RunFolder folder, const std::optional<Checkpoint>& resumed,
           const RunObserver& watcher);

  /// For `explain`, until there is a checkpoint.
  void note_data(const DataSpec& spec, const Json& loader_state) const;
  void log(std::int64_t step, const Metrics& metrics);
  /// Unless a job that was killed after its draft of this step has logged it already.
  void log_validation(std::int64_t step, const Metrics& validation);
  /// Directs the samples of `job` to samples/ and to TensorBoard and Weights & Biases.
  void take_samples(std::int64_t step, SamplingJob& job);
  /// Whether `validation` is the best so far, in which case the step must be saved.
  bool judge(std::int64_t step, const Metrics& validation);
  /// The step must be saved, and is never deleted.
  void keep(std::int64_t step) { kept_.insert(step); }
  void snapshot_ema(std::int64_t count, const std::vector<NamedArrays>& averages);
  // The results of these four may be called on another thread while steps go on. The first three add to
  // `state` what only this object knows.
  Commit prepare_commit(std::int64_t step, Json state);
  /// For a checkpoint that comes before the step's evaluation. It displaces no other until it is confirmed.
  Commit prepare_draft(std::int64_t step, Json state);
  std::function<void()> prepare_to_confirm(std::int64_t step, Json state);
  std::function<void()> prepare_to_discard(std::int64_t step);
  bool has_saved(std::int64_t step) const { return step == saved_step_; }

  /// Runs `run.on_evaluation`, and logs the figures that it prints.
  void announce_evaluation(std::int64_t step, const Metrics& validation);
  /// After the last step or a stop: the final EMA, the test split and the command.
  RunResult conclude(std::int64_t step, const Metrics& validation, bool stopped);

 private:
  struct Best {
    std::int64_t step = 0;
    double value = 0;
  };

  std::optional<std::int64_t> best_step() const { return best_ ? std::optional(best_->step) : std::nullopt; }
  Metrics run_command(const std::string& event, const std::string& command, std::int64_t step,
                      const Metrics& metrics, const std::filesystem::path& samples) const;
  Json completed(Json state);
  void resume_best(const Json& best);
  Metrics finish_model(std::int64_t step) const;
  Metrics finish(std::int64_t step, const Metrics& validation);

  const TrainConfig& config_;
  const RunObserver& watcher_;
  RunFolder folder_;
  std::optional<MetricsLog> log_;
  std::optional<TensorBoard> board_;
  std::optional<Wandb> wandb_;
  std::optional<Best> best_;
  Json ema_snapshots_ = Json::array();
  std::int64_t saved_step_ = 0;
  std::set<std::int64_t> kept_;
  /// Of the evaluation with which the log ended when this job began.
  std::optional<std::int64_t> logged_evaluation_;
  std::int64_t announced_step_ = -1;
};

}  // namespace shardwave
