#include "shardwave/trainer/loop/train.h"

#include <csignal>

#include "shardwave/cli/terminal/console.h"
#include "shardwave/cli/train/commands.h"
#include "shardwave/cli/train/heap.h"
#include "shardwave/cli/train/report.h"
#include "shardwave/sharder/launchers/launcher.h"
#include "shardwave/sharder/launchers/stop_signals.h"
#include "shardwave/trainer/coding/shared_models.h"
#include "shardwave/trainer/device/choice.h"
#include "shardwave/trainer/launch/abandon.h"
#include "shardwave/trainer/metrics/user_command.h"

namespace shardwave::cli {
namespace {

/// Returns the exit status.
int train_as_rank(const TrainConfig& config, const Ranks& ranks, bool as_json) {
  watch_stop_signals();
  RunObserver watcher = console_run_observer(config);
  watcher.wants_stop = [] { return stop_signal() != 0; };
  // What follows the last step saves nothing on the way, and is done again if it is cut short.
  watcher.stepping_ended = [] {
    if (stop_signal() == 0) unwatch_stop_signals();
  };
  watcher.saving = trim_heap;
  const std::optional<RunResult> result = train(config, ranks, watcher);
  if (!result) return 0;
  print_result(*result, as_json);
  return result->stopped ? exit_status_for(stop_signal() != 0 ? stop_signal() : SIGTERM) : 0;
}

class TrainCommand final : public Command {
 public:
  explicit TrainCommand(Invocation& invocation) : invocation_(invocation) {}

  Help help() const override {
    return {"train",
            "Train a recipe; the same command again resumes the run. docs/training.md lists the keys",
            "shardwave train codec-tiny data.source=songs/ run.dir=runs/first --nproc 2"};
  }

  void declare(Arguments& arguments) override {
    arguments.value("CONFIG", "", "A YAML or JSON file, or the name of a config that comes with shardwave",
                    config_path_);
    arguments.add_repeatable("key=value", "", "Settings that replace the file's",
                             [this](const std::string& setting) { overrides_.push_back(setting); });
    local_ranks_.declare(arguments);
    arguments.flag("--dry-run", "Check the config, the data, the disks and the run folder, and train nothing",
                   dry_run_);
  }

  void run(bool as_json) override {
    const Ranks ranks = ranks_from_any_launcher();
    const bool launches = local_ranks_.must_launch(ranks);
    TrainConfig config = load_train_config(config_file_for(config_path_), overrides_);
    spell_options(as_keys_of(config));
    const Ranks planned =
        launches ? Ranks{.world_size = local_ranks_.count, .local_world_size = local_ranks_.count} : ranks;
    config = on_ranks(std::move(config), planned.world_size);
    // The ranks of our own launcher will warn themselves.
    const Observer told = ranks.rank == 0 && (dry_run_ || !launches) ? console_observer() : Observer();
    set_device(config, planned.world_size == 1 && !dry_run_ && config.device == DeviceKind::kAuto
                           ? take_device(config.device, ranks)
                           : find_device(config.device, planned, told));
    if (dry_run_) {
      if (ranks.rank == 0)
        print_plan(config, plan_run(config, planned.world_size, console_observer()), as_json);
      return;
    }
    if (config.strategy != Strategy::kDdp && ranks.world_size > 1) give_back_freed_memory();
    // A log reader that goes away must not end the run.
    static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
    const auto work = [&] { return launches ? launch(config) : train_as_rank(config, ranks, as_json); };
    // Our launcher also sees the ranks that were killed.
    const bool tells_failure = ranks.rank == 0 && !launcher_store_path();
    const auto telling = [&](const std::function<int()>& body) {
      return tells_failure ? telling_failure(config, console_observer(), body) : body();
    };
    const WhenAbandoned tell(telling);
    invocation_.exit_status = telling(work);
  }

 private:
  int launch(TrainConfig config) const {
    // So that a fault is found once, and the data is indexed once. Rank 0 will warn, and read the first
    // weights.
    config.init.from.clear();
    if (config.forks_pytorch_run()) config.fork_from.clear();
    plan_run(config, local_ranks_.count, {.progress = console_observer().progress});
    forget_shared_models();
    watch_stop_signals();
    return launch_ranks(local_ranks_.count, invocation_.command_line);
  }

  Invocation& invocation_;
  std::string config_path_;
  std::vector<std::string> overrides_;
  LocalRanks local_ranks_;
  bool dry_run_ = false;
};

}  // namespace

std::unique_ptr<Command> train_command(Invocation& invocation) {
  return std::make_unique<TrainCommand>(invocation);
}

}  // namespace shardwave::cli
