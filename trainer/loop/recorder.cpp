#include "shardwave/trainer/loop/recorder.h"

#include <fmt/core.h>

#include <cmath>

#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/io/text_stream.h"
#include "shardwave/trainer/checkpoint/ema_snapshots.h"
#include "shardwave/trainer/infer/trained_model.h"
#include "shardwave/trainer/infer/validation.h"
#include "shardwave/trainer/metrics/user_command.h"

namespace shardwave {
namespace {

/// The numbers of a JSON object that is all of `output`, or its last line.
Metrics figures_in(const std::string& output) {
  const std::string_view text = trimmed(output);
  Json object = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!object.is_object())
    object = Json::parse(text.substr(text.rfind('\n') + 1), nullptr, /*allow_exceptions=*/false);
  Metrics figures;
  if (!object.is_object()) return figures;
  for (const auto& [name, value] : object.items()) {
    if (value.is_number()) figures[name] = value;
  }
  return figures;
}

/// All that gives the best figure its scale.
Json criterion_of(const TrainConfig& config) {
  Json criterion = Json::object();
  for (const auto& [key, value] : config.resolved.items()) {
    const bool weighs_sources =
        key.starts_with("data.sources.") && (key.ends_with(".weight") || key.ends_with(".val_split"));
    if (weighs_sources || key.starts_with("run.best_") || key.starts_with("loss.") ||
        key.starts_with("data.val_") || key == "run.eval_batches")
      criterion[key] = value;
  }
  return criterion;
}

}  // namespace

Recorder::Recorder(const TrainConfig& config, RunFolder folder, const std::optional<Checkpoint>& resumed,
                   const RunObserver& watcher)
    : config_(config), watcher_(watcher), folder_(std::move(folder)) {
  if (resumed) {
    if (folder_.is_foreign(*resumed)) {
      ema_snapshots_ = folder_.inherit_from(*resumed, watcher.observer);
    } else {
      saved_step_ = resumed->step;
      ema_snapshots_ = resumed->state.value("ema_snapshots", Json::array());
      kept_ = resumed->state.value("kept", kept_);
      resume_best(resumed->state.value("best", Json()));
    }
  }
  folder_.rewind(saved_step_, ema_snapshots_, best_step());
  folder_.write_config();
  log_.emplace(real_file_system(), folder_.metrics_path(),
               resumed ? std::optional(resumed->step) : std::nullopt);
  if (resumed && resumed->state.contains(kDraftKey)) {
    const Json last = Json::parse(log_->last_line(), nullptr, /*allow_exceptions=*/false);
    if (last.is_object() && !last.contains("data/epochs"))
      logged_evaluation_ = last.value("step", std::int64_t{-1});
  }
  if (config.run.tensorboard) board_.emplace(config.run.dir / "tensorboard", resumed ? resumed->step + 1 : 0);
  if (config.run.wandb.project) wandb_.emplace(config, folder_.metrics_path(), watcher.observer);
}

void Recorder::resume_best(const Json& best) {
  if (best.is_null()) return;
  const std::int64_t step = best.at("step");
  const Json now = criterion_of(config_);
  // A key that only one side has is newer than the other.
  bool is_same = true;
  for (const auto& [key, value] : now.items()) is_same = is_same && best.at("by").value(key, value) == value;
  if (is_same) {
    best_ = {.step = step, .value = best.at("value")};
    return;
  }
  kept_.insert(step);
  watcher_.observer.warn(fmt::format(
      "validation now measures something else, so the best is sought anew; step {}, the best so far, is kept",
      step));
}

void Recorder::note_data(const DataSpec& spec, const Json& loader_state) const {
  write_atomically(real_file_system(), config_.run.dir / kDataSpecName,
                   bytes_of(to_text(to_json(spec), 2) + "\n"));
  write_atomically(real_file_system(), config_.run.dir / "loader.json",
                   bytes_of(to_text(loader_state) + "\n"));
}

void Recorder::log(std::int64_t step, const Metrics& metrics) {
  if (metrics.empty()) return;
  Json line{{"step", step}};
  line.update(metrics);
  log_->append(line);
  if (board_) board_->add_scalars(step, metrics);
  if (wandb_) wandb_->add_line(line);
  watcher_.logged(line);
}

void Recorder::log_validation(std::int64_t step, const Metrics& validation) {
  if (logged_evaluation_ != step) log(step, validation);
}

void Recorder::take_samples(std::int64_t step, SamplingJob& job) {
  job.folder = folder_.samples_folder();
  job.listener = [this, step](const std::string& name, const Array& sound, int sample_rate_hz) {
    if (board_) board_->add_sound(step, name, sound, sample_rate_hz);
    if (wandb_) wandb_->add_sound(step, name, sound, sample_rate_hz);
  };
}

bool Recorder::judge(std::int64_t step, const Metrics& validation) {
  const std::optional<std::string>& metric = config_.run.best_metric;
  if (!metric || config_.run.eval_batches == 0) return false;
  const auto found = validation.find(*metric);
  if (found == validation.end()) {
    std::vector<std::string> names;
    for (const auto& [name, value] : validation) names.push_back(name);
    // Later it would cost the work since the last checkpoint.
    const std::string finding = fmt::format("no evaluation gives run.best_metric '{}'", excerpt(*metric));
    if (step == 0) throw UsageError({}, finding, suggest(*metric, names));
    watcher_.observer.warn(finding + "; " + suggest(*metric, names));
    return false;
  }
  const double value = found->second;
  if (step == 0 || !std::isfinite(value)) return false;
  if (best_ && (config_.run.best_is_highest ? value <= best_->value : value >= best_->value)) return false;
  best_ = {.step = step, .value = value};
  return true;
}

void Recorder::snapshot_ema(std::int64_t count, const std::vector<NamedArrays>& averages) {
  for (std::size_t i = 0; i < averages.size(); ++i)
    ema_snapshots_.push_back(write_ema_snapshot(config_.run.dir, i, count, averages[i]));
}

Json Recorder::completed(Json state) {
  log_->sync();
  state["ema_snapshots"] = ema_snapshots_;
  state["kept"] = kept_;
  if (best_) state["best"] = {{"step", best_->step}, {"value", best_->value}, {"by", criterion_of(config_)}};
  return state;
}

Commit Recorder::prepare_commit(std::int64_t step, Json state) {
  saved_step_ = step;
  return [this, step, state = completed(std::move(state)), best = best_step(),
          kept = kept_](const CheckpointFiles& files) {
    folder_.checkpoints().commit(step, files, state);
    folder_.tidy(step, best, kept);
  };
}

Commit Recorder::prepare_draft(std::int64_t step, Json state) {
  return [this, step, state = completed(std::move(state))](const CheckpointFiles& files) {
    folder_.checkpoints().commit(step, files, state);
    folder_.link_last(step);
  };
}

std::function<void()> Recorder::prepare_to_confirm(std::int64_t step, Json state) {
  saved_step_ = step;
  return [this, step, state = completed(std::move(state)), best = best_step(), kept = kept_] {
    folder_.checkpoints().restate(step, state);
    folder_.tidy(step, best, kept);
  };
}

std::function<void()> Recorder::prepare_to_discard(std::int64_t step) {
  return [this, step, last = saved_step_] {
    folder_.link_last(last);
    folder_.checkpoints().remove(step);
  };
}

Metrics Recorder::run_command(const std::string& event, const std::string& command, std::int64_t step,
                              const Metrics& metrics, const std::filesystem::path& samples) const {
  const std::string checkpoint = step > 0 && has_saved(step) ? folder_.checkpoints().folder_of(step) : "";
  return figures_in(run_user_command(config_, event, command,
                                     {{"STEP", std::to_string(step)},
                                      {"METRICS", to_text(metrics)},
                                      {"SAMPLES", samples},
                                      {"CHECKPOINT", checkpoint}},
                                     watcher_.observer));
}

void Recorder::announce_evaluation(std::int64_t step, const Metrics& validation) {
  announced_step_ = step;
  log(step, prefixed("outside/", run_command("evaluation", config_.commands.on_evaluation, step, validation,
                                             folder_.samples_folder())));
}

Metrics Recorder::finish_model(std::int64_t step) const {
  const bool is_posthoc = config_.ema.kind == EmaConfig::Kind::kPosthoc;
  if (!is_posthoc && !config_.test_split) return {};
  const TrainedModel model(folder_.checkpoints().folder_of(step), config_, watcher_.observer);
  if (is_posthoc) model.save(config_.run.dir / "ema-final.safetensors");
  Metrics scores;
  if (config_.test_split) {
    model.take_device();
    const HeldOut data(config_, model.crops(), config_.test_split, watcher_.observer);
    const SamplingJob job{
        .folder = config_.run.dir / "test-samples", .data = &data, .observer = watcher_.observer};
    scores = prefixed("test/", make_samples(model.recipe(), config_, model.crops(), job).scores);
    scores.merge(prefixed("test/outside/", run_command("evaluation", config_.commands.on_evaluation, step,
                                                       scores, job.folder)));
  }
  return scores;
}

Metrics Recorder::finish(std::int64_t step, const Metrics& validation) {
  // Written last, so that a job that was killed in here does all of it again.
  const std::filesystem::path record = config_.run.dir / "final.json";
  Json done{{"format", "shardwave-final"},
            {"version", 1},
            {"step", step},
            {"config", to_hex(checksum(to_text(config_.resolved)))}};
  if (stamp_of(record)) {
    const Json earlier = Json::parse(read_text_file(record), nullptr, /*allow_exceptions=*/false);
    done["scores"] = earlier.contains("scores") ? earlier["scores"] : Json();
    if (earlier == done) return metrics_from_json(done["scores"]);
  }
  if (announced_step_ != step && log_->last_line().find("\"outside/") == std::string::npos)
    announce_evaluation(step, validation);
  Metrics scores = finish_model(step);
  Metrics all = scores;
  all.insert(validation.begin(), validation.end());
  run_command("finish", config_.commands.on_finish, step, all, folder_.samples_folder());
  done["scores"] = scores;
  write_atomically(real_file_system(), record, bytes_of(to_text(done, 2) + "\n"));
  return scores;
}

RunResult Recorder::conclude(std::int64_t step, const Metrics& validation, bool stopped) {
  RunResult result{.checkpoint = folder_.checkpoints().folder_of(step),
                   .metrics = folder_.metrics_path(),
                   .samples = folder_.sample_paths(),
                   .validation = validation,
                   .step = step,
                   .stopped = stopped};
  if (best_ && stamp_of(folder_.checkpoints().folder_of(best_->step)))
    result.best_checkpoint = folder_.checkpoints().folder_of(best_->step);
  if (stopped) {
    saved_step_ = step;  // If only as a draft.
    run_command("stop", config_.commands.on_stop, step, validation, folder_.samples_folder());
  } else {
    result.test_scores = finish(step, validation);
    Json last{{"step", step}};
    last.update(result.test_scores);
    if (wandb_ && !result.test_scores.empty()) wandb_->add_line(last);
  }
  if (wandb_) wandb_->finish();
  return result;
}

}  // namespace shardwave
