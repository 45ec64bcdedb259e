#include "shardwave/trainer/loop/train.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <exception>
#include <numeric>

#include "shardwave/dataio/core/text.h"
#include "shardwave/sharder/launchers/peer_error.h"
#include "shardwave/trainer/coding/shared_models.h"
#include "shardwave/trainer/data/crop_format.h"
#include "shardwave/trainer/device/choice.h"
#include "shardwave/trainer/distributed/agreement.h"
#include "shardwave/trainer/infer/validation.h"
#include "shardwave/trainer/loop/recorder.h"
#include "shardwave/trainer/loop/run_plan.h"
#include "shardwave/trainer/loop/saving.h"
#include "shardwave/trainer/metrics/profile_tables.h"
#include "shardwave/trainer/metrics/throughput.h"
#include "shardwave/trainer/step/profiler.h"

namespace shardwave {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// Whether all batches have one shape.
bool has_steady_batches(const TrainConfig& config, const CropFormat& crops) {
  if (config.global_batch_size == 0) return false;
  if (crops.seconds || crops.column_frames) return true;
  return crops.sample_rate_hz == 0 && std::ranges::none_of(crops.columns, [](const auto& column) {
           return std::ranges::count(column.second.shape, -1) > 0;
         });
}

/// Thrown by all ranks together, to leave an evaluation.
struct Interruption : std::exception {};

class Loop {
 public:
  Loop(const TrainConfig& config, const Ranks& ranks, const RunObserver& watcher)
      : watcher_(watcher),
        data_(config, ranks, watcher.observer),
        config_(in_steps(config, loader().steps_per_epoch())),
        team_(ranks, config.timeout),
        checkpoints_(real_file_system(), config.run.dir / "checkpoints"),
        saver_(checkpoints_, team_) {}

  std::optional<RunResult> run() {
    start();
    if (previous_step_ == 0 && !has_draft_) {
      evaluate(0);
      if (recorder_) recorder_->announce_evaluation(0, validation_);
    }
    try {
      if (has_draft_) {
        await_checksums();
        evaluate_draft();
      }
      while (step() < config_.steps && !is_stopping_) advance();
    } catch (const Interruption&) {
      is_stopping_ = true;
    } catch (const Divergence&) {
      // The run will go on from its last checkpoint, and the first rank to end has the others killed.
      saver_.finish();
      team_.wait_for_all();
      throw;
    }
    saver_.finish();
    watcher_.stepping_ended();
    team_.wait_for_all();
    team_.disconnect_gpus();
    if (!recorder_) return std::nullopt;
    return recorder_->conclude(step(), validation_, step() < config_.steps || has_draft_);
  }

 private:
  Loader& loader() { return data_.training_loader(); }
  /// The number of steps done or skipped.
  std::int64_t step() { return loader().step(); }
  bool is_due(std::int64_t interval) {
    return step() == config_.steps || (interval > 0 && step() / interval > previous_step_ / interval);
  }

  /// The others get the leader's state over the network, so they never read the run folder.
  void start() {
    awaits_checksums_ = !ranks_where(team_, data_.is_slow_to_checksum()).empty();
    check_agreement(team_, config_, data_.facts(/*with_checksums=*/!awaits_checksums_));
    team_.connect_gpus();
    if (has_steady_batches(config_, data_.crops())) expect_steady_shapes();
    if (team_.is_leader()) {
      open_run_folder();
    } else {
      const auto follow = [this] {
        share_precision();
        return nullptr;
      };
      learner_ = std::make_unique<Learner>(config_, data_.crops(), team_,
                                           LearnerOrigin{.find_checkpoint = follow}, watcher_.observer);
    }
    const Json leaders = Json::parse(
        team_.broadcast(to_text({{"state", state()}, {"step", previous_step_}, {"draft", has_draft_}})));
    restore(leaders.at("state"), leaders.at("step"));
    has_draft_ = leaders.at("draft");
    runs_command_ = !team_.broadcast(config_.commands.on_evaluation).empty();
    if (learner_->is_sharded()) require_shared_folder(checkpoints_, team_);
  }

  void share_precision() { keep_precision(config_, Json::parse(team_.broadcast(to_text(config_.resolved)))); }

  void open_run_folder() {
    RunFolder folder(real_file_system(), config_);
    std::optional<Checkpoint> checkpoint;
    const auto find_checkpoint = [&] {
      folder.claim();
      checkpoint = folder.resume_point(watcher_.observer);
      if (checkpoint) keep_precision(config_, checkpoint->state.at("config"));
      share_precision();
      return checkpoint ? &*checkpoint : nullptr;
    };
    learner_ = std::make_unique<Learner>(
        config_, data_.crops(), team_,
        LearnerOrigin{.find_checkpoint = find_checkpoint, .training_sources = data_.training_sources()},
        watcher_.observer);
    if (checkpoint) restore(checkpoint->state, checkpoint->step);
    if (learner_->inherited_steps() > 0) go_on_from(learner_->inherited_steps());
    has_draft_ = checkpoint && !folder.is_foreign(*checkpoint) && checkpoint->state.contains(kDraftKey);
    data_.change_order(config_.steps);
    const RunPlan plan =
        plan_of(config_, data_, learner_->network_sizes(), team_.ranks().world_size, watcher_.observer);
    // Nothing in the folder has changed before this point, so a refused resume costs nothing.
    recorder_.emplace(config_, std::move(folder), checkpoint, watcher_);
    recorder_->note_data(data_.spec(), loader_state());
    watcher_.started(plan);
  }

  /// Files that were never indexed are checksummed beside the first steps, and must be by the first
  /// checkpoint, unless the job has no time left. A collective.
  void await_checksums() {
    if (!awaits_checksums_ || is_stopping_) return;
    check_agreement(team_, config_, data_.facts(/*with_checksums=*/true));
    awaits_checksums_ = false;
  }

  Json loader_state() {
    return awaits_checksums_ ? loader().state_without_checksums() : loader().state_dict();
  }

  Json state() {
    return {{"loader", loader_state()},
            {"means", means_.state()},
            {"validation", validation_},
            {"config", config_.resolved},
            {"learner", learner_->state()},
            {"frames", frames_},
            {"crops", to_json(data_.crops())},
            {"started_in", valid_utf8(std::filesystem::current_path().native())}};
  }

  void restore(const Json& state, std::int64_t step) {
    data_.resume_at(state.at("loader"));
    means_ = RunningMeans(state.at("means"));
    validation_ = metrics_from_json(state.at("validation"));
    learner_->restore(state.value("learner", Json()), step);
    frames_ = state.value("frames", usual_frames_in(step));
    previous_step_ = step;
  }

  /// Another trainer's order is not ours, so the data stands where ours would after so many steps.
  void go_on_from(std::int64_t step) {
    loader().seek(step);
    frames_ = usual_frames_in(step);
    previous_step_ = step;
  }

  double usual_frames_in(std::int64_t steps) const {
    return static_cast<double>(steps) * static_cast<double>(config_.global_batch_size * data_.crops().frames);
  }

  void advance() {
    const std::int64_t number = step() + 1;
    team_.begin_step(number);
    const ProfileConfig& profile = config_.profile;
    if (recorder_ && ((profile.every > 0 && number % profile.every == 0) ||
                      std::ranges::count(profile.steps, number) > 0)) {
      const std::filesystem::path folder = config_.run.dir / "profile" / fmt::format("step-{:08}", number);
      make_folders(folder);
      record_trace(folder / "trace.json", profile.memory, [this] { train_one_step(); });
      write_profile_tables(folder, profile.rows);
    } else {
      train_one_step();
    }
    snapshot_ema();
    if (is_due(config_.run.log_every)) log_means();
    const bool is_kept = config_.run.keeps(previous_step_, step());
    if (recorder_ && is_kept) recorder_->keep(step());
    const bool is_wanted = is_kept || is_due(config_.run.checkpoint_every);
    const bool evaluates = is_due(config_.run.eval_every);
    previous_step_ = step();
    const bool saves_draft = evaluates && (scores() || runs_command_);
    if (saves_draft || is_wanted) await_checksums();
    if (saves_draft) {
      // An evaluation may take longer than a job has after its warning, or fail.
      save(/*as_draft=*/true);
      evaluate_draft(is_wanted);
      return;
    }
    // Last, so that a checkpoint vouches for all the output of its step.
    if (is_wanted || is_stopping_) save();
    if (recorder_ && evaluates) recorder_->announce_evaluation(step(), validation_);
  }

  bool scores() const { return config_.run.eval_batches > 0 || config_.run.samples > 0; }

  /// Evaluates the step that has a draft, which then becomes a checkpoint or goes. A job that is told to stop
  /// leaves it, and the next one goes on here.
  void evaluate_draft(bool is_wanted = true) {
    const std::int64_t at_step = previous_step_;
    const auto confirm = [&] {
      steps_unsaved_ = 0;
      if (recorder_) saver_.then(recorder_->prepare_to_confirm(at_step, state()));
    };
    const bool is_best = exchange(evaluate(at_step) ? 1 : 0) > 0;
    const bool stays = is_wanted || is_best || is_stopping_;
    if (stays) confirm();
    // The command is told of the checkpoint.
    if (runs_command_) saver_.finish();
    if (recorder_) recorder_->announce_evaluation(at_step, validation_);
    has_draft_ = false;
    if (runs_command_) exchange(0);
    if (stays) return;
    if (is_stopping_) {
      confirm();
    } else if (recorder_) {
      saver_.then(recorder_->prepare_to_discard(at_step));
    }
  }

  /// The only place where the host waits for the step that it has just queued.
  void settle() { means_.add(learner_->settle()); }

  void snapshot_ema() {
    const EmaConfig& ema = config_.ema;
    const std::int64_t count = learner_->ema_count() + 1;
    if (ema.kind != EmaConfig::Kind::kPosthoc || ema.snapshot_every == 0 || count % ema.snapshot_every != 0)
      return;
    settle();
    if (learner_->ema_count() != count) return;  // The update was skipped, or the EMA has yet to start.
    const std::vector<NamedArrays> averages = learner_->ema_averages();
    if (recorder_) recorder_->snapshot_ema(count, averages);
  }

  void save(bool as_draft = false) {
    settle();
    saver_.finish();
    watcher_.saving();
    has_draft_ = as_draft;
    if (!as_draft) steps_unsaved_ = 0;
    if (!recorder_ && !learner_->is_sharded()) return;
    Commit commit;
    if (recorder_ && as_draft) {
      Json draft = state();
      draft[kDraftKey] = true;
      commit = recorder_->prepare_draft(step(), std::move(draft));
    } else if (recorder_) {
      commit = recorder_->prepare_commit(step(), state());
    }
    saver_.start(step(), learner_->checkpoint_part(), std::move(commit));
    // On the CPU, a copy for later steps to leave alone would double the memory, and writing would take their
    // cores.
    if (config_.device != DeviceKind::kCuda) saver_.finish();
  }

  /// Agrees on stopping and on a checkpoint's parts, and returns the sum of all ranks' `own`.
  double exchange(double own) {
    std::array values{own, watcher_.wants_stop() ? 1.0 : 0.0, saver_.is_writing() ? 1.0 : 0.0};
    team_.sum(values);
    is_stopping_ = values[1] > 0;
    if (values[2] == 0) saver_.commit_parts();
    return values[0];
  }

  /// Saves what a step that failed has left as it was. Its own fault is the one to report.
  void save_before(std::int64_t failed_step) {
    try {
      saver_.finish();
      if (steps_unsaved_ == 0) return;
      loader().seek(failed_step);
      save();
      saver_.finish();
      watcher_.observer.warn(
          fmt::format("step {} failed, so the {} before it were saved", failed_step + 1, failed_step));
    } catch (const std::exception& error) {
      watcher_.observer.warn(
          fmt::format("the steps since the last checkpoint could not be saved: {}", error.what()));
    }
  }

  /// If any rank cannot read its share, all save before that rank ends the job.
  Batch load_batch() {
    const std::int64_t number = step();
    Batch batch;
    std::exception_ptr fault;
    try {
      in_named_range("load_batch", [&] { batch = loader().next_endless(); });
    } catch (const std::exception&) {
      fault = std::current_exception();
    }
    std::array faults{fault ? 1.0 : 0.0};
    team_.sum(faults);
    if (faults[0] == 0) return batch;
    save_before(number);
    team_.wait_for_all();
    if (fault) std::rethrow_exception(fault);
    team_.wait_for_all();  // It fails once the other has gone, whose message is the one to print.
    throw PeerError({}, "another rank could not read its batch", "see its error");
  }

  void learn(const Batch& batch) {
    try {
      means_.add(learner_->train(batch));
    } catch (const Divergence&) {
      throw;
    } catch (const std::exception&) {
      // The others are amid the step, so only a rank 0 that holds everything can save. A GPU would wait for
      // them.
      const bool is_free =
          !team_.is_group() || (!learner_->is_sharded() && config_.device != DeviceKind::kCuda);
      if (recorder_ && is_free && !learner_->has_begun_update(batch.step)) save_before(batch.step);
      throw;
    }
    ++steps_unsaved_;
  }

  void train_one_step() {
    const Clock::time_point start = Clock::now();
    const double waited_s = team_.waited_s();
    const Batch batch = load_batch();
    // Without the wait for the other ranks' batches.
    const Clock::time_point loaded =
        Clock::now() - std::chrono::duration_cast<Clock::duration>(Seconds(team_.waited_s() - waited_s));
    learn(batch);
    // On the clock, or a line's time would leave out what the GPU has yet to do.
    if (is_due(config_.run.log_every)) wait_for_computation();
    const std::span lengths = batch[config_.loader.columns.front() + "_length"].values<std::int64_t>();
    const double frames = exchange(std::accumulate(lengths.begin(), lengths.end(), 0.0));
    frames_ += frames;
    means_.add(metrics_of({.step_s = Seconds(Clock::now() - start).count(),
                           .data_wait_s = Seconds(loaded - start).count(),
                           .rank_wait_s = team_.waited_s() - waited_s,
                           .clips = static_cast<double>(batch.global_size),
                           .tokens = frames / learner_->frames_per_token()}));
    watcher_.observer.progress({.task = "training",
                                .unit = "steps",
                                .done = static_cast<std::uint64_t>(step()),
                                .total = static_cast<std::uint64_t>(config_.steps)});
  }

  void log_means() {
    settle();
    Metrics means = means_.take();
    for (const auto& [name, own] : take_gpu_memory()) team_.max({&(means[name] = own), 1});
    if (!recorder_) return;
    finish_throughput(means);
    means["data/epochs"] = static_cast<double>(step()) / static_cast<double>(loader().steps_per_epoch());
    if (const std::optional<double> rate_hz = rate_of(data_.crops(), config_.loader.columns.front()))
      means["data/audio_hours"] = frames_ / *rate_hz / 3600;
    recorder_->log(step(), means);
  }

  /// Returns whether it is the best so far.
  bool evaluate(std::int64_t at_step) {
    settle();
    validation_.clear();
    if (!scores()) return false;
    const auto heed_signal = [&](const Progress&) {
      if (!has_draft_) return;
      exchange(0);
      if (is_stopping_) throw Interruption();
    };
    const auto score = [&](bool of_ema, bool samples) {
      learner_->with_weights(of_ema, [&](const Recipe& recipe) {
        const auto score_on = [&](const HeldOut& data, const char* name) {
          validation_.merge(prefixed(
              fmt::format("{}{}/", name, of_ema ? "_ema" : ""),
              validate(recipe, config_, data, team_, config_.run.eval_batches, {.progress = heed_signal})));
        };
        score_on(data_.validation(), "val");
        if (config_.run.eval_on_training) score_on(data_.validation().on(data_.training_splits()), "train");
        if (!samples || config_.run.samples == 0) return;
        SamplingJob job{.count = config_.run.samples, .data = &data_.validation(), .team = &team_};
        job.observer.warn = watcher_.observer.warn;
        if (recorder_) recorder_->take_samples(at_step, job);
        validation_.merge(prefixed("samples/", make_samples(recipe, config_, data_.crops(), job).scores));
        take_shared_codecs_off_device();
      });
    };
    const bool has_ema = config_.ema.kind != EmaConfig::Kind::kNone;
    score(false, !has_ema);
    if (has_ema) score(true, true);
    if (!recorder_) return false;
    recorder_->log_validation(at_step, validation_);
    return recorder_->judge(at_step, validation_);
  }

  const RunObserver& watcher_;
  TrainData data_;
  TrainConfig config_;
  Team team_;
  Checkpoints checkpoints_;
  std::unique_ptr<Learner> learner_;
  /// Only on rank 0.
  std::optional<Recorder> recorder_;
  /// After the recorder, which its thread uses.
  Saver saver_;
  RunningMeans means_;
  Metrics validation_;
  /// Of the first column, in all batches so far.
  double frames_ = 0;
  std::int64_t previous_step_ = 0;
  std::int64_t steps_unsaved_ = 0;
  /// The newest checkpoint is of this step, and its evaluation is still to be done.
  bool has_draft_ = false;
  bool is_stopping_ = false;
  bool awaits_checksums_ = false;
  /// Whether rank 0 has a `run.on_evaluation`.
  bool runs_command_ = false;
};

}  // namespace

std::optional<RunResult> train(const TrainConfig& config, const Ranks& ranks, const RunObserver& watcher) {
  const RunObserver silent{
      .wants_stop = watcher.wants_stop, .stepping_ended = watcher.stepping_ended, .saving = watcher.saving};
  choose_device(config.device, ranks);
  return Loop(on_ranks(config, ranks.world_size), ranks, ranks.rank == 0 ? watcher : silent).run();
}

}  // namespace shardwave
