#include "shardwave/trainer/loop/train.h"

#include <fmt/core.h>

#include <chrono>

#include "shardwave/trainer/loop/train_data.h"
#include "shardwave/trainer/run/metrics_log.h"
#include "shardwave/trainer/run/run_folder.h"

namespace shardwave {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// Called once all checks have passed, so that its warning never comes ahead of an error.
RunPlan plan_of(const TrainConfig& config, const TrainData& data, int world_size, std::int64_t first_step,
                const Observer& observer) {
  const bool validates = config.run.eval_batches > 0 || config.run.samples > 0;
  if (validates && !config.val_split && data.validation_set().split() == data.training_set().split()) {
    observer.warn(
        fmt::format("{} has no held-out split, so the val/ metrics and the samples come from training data; "
                    "make one with `shardwave prepare --val-fraction`, or set data.val_split",
                    config.source));
  }
  return {.world_size = world_size,
          .first_step = first_step,
          .training_rows = data.training_set().rows(),
          .validation_split = data.validation_set().split(),
          .validation_rows = data.validation_set().rows(),
          .crops = data.crops(),
          .networks = network_sizes(*config.recipe, data.crops())};
}

class Loop {
 public:
  Loop(const TrainConfig& config, const Ranks& ranks, const RunObserver& watcher)
      : config_(config),
        watcher_(watcher),
        data_(config, ranks, watcher.observer),
        team_(ranks, config.timeout),
        learner_(config, data_.crops(), team_) {}

  std::optional<RunResult> run() {
    start();
    if (step() == 0) evaluate();
    while (step() < config_.steps) {
      train_one_step();
      if (is_due(config_.run.log_every)) log(means_.take());
      if (is_due(config_.run.eval_every)) evaluate();
      // Last, so that a checkpoint vouches for all the output of its step.
      if (is_due(config_.run.checkpoint_every)) save();
    }
    team_.wait_for_all();
    if (!leader_) return std::nullopt;
    return RunResult{.checkpoint = leader_->folder.checkpoints().folder_of(step()),
                     .metrics = leader_->folder.metrics_path(),
                     .samples = leader_->folder.sample_paths(),
                     .validation = validation_};
  }

 private:
  /// What only rank 0 has.
  struct Leader {
    RunFolder folder;
    MetricsLog log;
    std::vector<Array> sample_clips;
  };

  /// The number of steps done.
  std::int64_t step() { return data_.training_loader().step(); }
  bool is_due(std::int64_t interval) {
    return step() == config_.steps || (interval > 0 && step() % interval == 0);
  }

  /// The others get the leader's state over the network, so they need no access to the run folder.
  void start() {
    if (team_.is_leader()) open_run_folder();
    restore(Json::parse(team_.broadcast(to_text(state()))));
    for (const auto& [group, arrays] : learner_.tensors()) {
      for (const auto& [name, array] : arrays) team_.broadcast(array.bytes());
    }
  }

  void open_run_folder() {
    RunFolder folder(real_file_system(), config_);
    folder.claim();
    const std::optional<Checkpoint> checkpoint = folder.resume_point(watcher_.observer);
    if (checkpoint) {
      restore(checkpoint->state);
      checkpoint->read(learner_.tensors());
    } else {
      learner_.initialize();
    }
    // Nothing in the folder has changed before this point, so a refused resume costs nothing.
    folder.checkpoints().clear_after(step());
    folder.write_config();
    MetricsLog log(real_file_system(), folder.metrics_path(),
                   checkpoint ? std::optional(step()) : std::nullopt);
    leader_.emplace(
        Leader{.folder = std::move(folder), .log = std::move(log), .sample_clips = data_.sample_clips()});
    watcher_.started(plan_of(config_, data_, team_.ranks().world_size, step(), watcher_.observer));
  }

  Json state() {
    return {{"loader", data_.training_loader().state_dict()},
            {"means", means_.state()},
            {"validation", validation_},
            {"config", config_.resolved}};
  }

  void restore(const Json& state) {
    data_.training_loader().load_state_dict(state.at("loader"));
    means_ = RunningMeans(state.at("means"));
    validation_ = metrics_from_json(state.at("validation"));
  }

  void train_one_step() {
    const Clock::time_point start = Clock::now();
    const Batch batch = data_.training_loader().next_endless();
    const Clock::time_point loaded = Clock::now();
    Metrics metrics = learner_.train(batch);
    metrics["time/data_wait_s"] = Seconds(loaded - start).count();
    metrics["time/step_s"] = Seconds(Clock::now() - start).count();
    means_.add(metrics);
    watcher_.observer.progress({.task = "training",
                                .unit = "steps",
                                .done = static_cast<std::uint64_t>(step()),
                                .total = static_cast<std::uint64_t>(config_.steps)});
  }

  void log(const Metrics& metrics) {
    if (!leader_) return;
    Json line{{"step", step()}};
    line.update(metrics);
    leader_->log.append(line);
    watcher_.logged(line);
  }

  void evaluate() {
    RunningMeans means;
    Loader loader = data_.validation_loader();
    for (std::int64_t i = 0; i < config_.run.eval_batches; ++i)
      means.add(learner_.evaluate(loader.next_endless()));
    validation_.clear();
    for (const auto& [name, mean] : means.take()) validation_["val/" + name] = mean;
    if (!validation_.empty()) log(validation_);
    if (!leader_) return;
    std::int64_t number = 0;
    for (const Array& clip : leader_->sample_clips) {
      leader_->folder.write_samples(number, learner_.sample(clip, number), data_.crops().sample_rate_hz);
      ++number;
    }
  }

  void save() {
    if (!leader_) return;
    leader_->log.sync();
    leader_->folder.checkpoints().save(step(), learner_.tensors(), state());
    leader_->folder.checkpoints().keep_newest(config_.run.keep_checkpoints);
  }

  const TrainConfig& config_;
  const RunObserver& watcher_;
  TrainData data_;
  Team team_;
  Learner learner_;
  std::optional<Leader> leader_;
  RunningMeans means_;
  Metrics validation_;
};

}  // namespace

RunPlan plan_run(const TrainConfig& config, int world_size, const Observer& observer) {
  const RunFolder folder(real_file_system(), config);
  folder.check_free();
  TrainData data(config, {.world_size = world_size, .local_world_size = world_size}, observer);
  const std::optional<Checkpoint> checkpoint = folder.resume_point(observer);
  if (checkpoint) data.training_loader().load_state_dict(checkpoint->state.at("loader"));
  return plan_of(config, data, world_size, data.training_loader().step(), observer);
}

std::optional<RunResult> train(const TrainConfig& config, const Ranks& ranks, const RunObserver& watcher) {
  const RunObserver silent;
  return Loop(config, ranks, ranks.rank == 0 ? watcher : silent).run();
}

}  // namespace shardwave
