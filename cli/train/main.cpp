#include <fmt/core.h>
#include <malloc.h>

#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "shardwave/cli/arguments.h"
#include "shardwave/cli/console.h"
#include "shardwave/cli/train/report.h"
#include "shardwave/dataio/core/error.h"
#include "shardwave/trainer/launch/launcher.h"
#include "shardwave/trainer/loop/train.h"

namespace shardwave::cli {
namespace {

constexpr int kMaxLocalRanks = 256;

/// Each step frees and allocates the same tensors. By default glibc returns them to the kernel, and they come
/// back a page fault at a time.
void keep_freed_memory() {
#ifdef __GLIBC__
  constexpr int kLargestThresholdBytes = 32 * 1024 * 1024;
  ::mallopt(M_MMAP_THRESHOLD, kLargestThresholdBytes);
  ::mallopt(M_TRIM_THRESHOLD, std::numeric_limits<int>::max());
#endif
}

class TrainCommand final : public Command {
 public:
  explicit TrainCommand(std::vector<std::string> command_line) : command_line_(std::move(command_line)) {}

  Help help() const override {
    return {"train",
            "Train a recipe; the same command again resumes the run. docs/training.md lists the keys",
            "shardwave train configs/codec-tiny.yaml data.source=songs/ run.dir=runs/first --nproc 2"};
  }

  void declare(Arguments& arguments) override {
    arguments.text("CONFIG", "", "A YAML or JSON file", config_path_);
    arguments.add_repeatable("key=value", "", "Settings that replace the file's",
                             [this](const std::string& setting) { overrides_.push_back(setting); });
    arguments.number("--nproc", "N", "Start this many ranks on this machine (default: 1)", nproc_);
    arguments.flag("--dry-run", "Check the config, the data and the run folder, and train nothing", dry_run_);
  }

  void run(bool as_json) override {
    const Ranks ranks = ranks_from_environment();
    const bool launches = must_launch(ranks);
    const TrainConfig config = load_train_config(config_path_, overrides_);
    if (dry_run_) {
      if (ranks.rank != 0) return;
      print_plan(config, plan_run(config, launches ? nproc_ : ranks.world_size, console_observer()), as_json);
    } else if (launches) {
      // So that a fault is found once, and the data is indexed once. Rank 0 will give the warnings.
      plan_run(config, nproc_, {.progress = console_observer().progress});
      launch_ranks(nproc_, command_line_);
    } else {
      keep_freed_memory();
      const std::optional<RunResult> result = train(config, ranks, console_run_observer(config));
      if (result) print_result(config, *result, as_json);
    }
  }

 private:
  /// The ranks get the same arguments as their parent, --nproc included.
  bool must_launch(const Ranks& ranks) const {
    if (nproc_ < 1 || nproc_ > kMaxLocalRanks) {
      throw UsageError({}, fmt::format("--nproc cannot be {}", nproc_),
                       fmt::format("choose from 1 to {}", kMaxLocalRanks));
    }
    if (nproc_ == 1 || launcher_store_path()) return false;
    if (ranks.world_size > 1) {
      throw UsageError(
          {},
          fmt::format("--nproc was given to one of {} ranks that a launcher has started", ranks.world_size),
          "leave out --nproc, or the launcher");
    }
    return true;
  }

  std::vector<std::string> command_line_;
  std::string config_path_;
  std::vector<std::string> overrides_;
  int nproc_ = 1;
  bool dry_run_ = false;
};

int dispatch(const std::vector<std::string>& command_line) {
  if (command_line.size() < 2 || command_line[1] != "train") {
    throw UsageError({}, "this program is a part of shardwave", "see `shardwave train --help`");
  }
  TrainCommand command(command_line);
  return run_as_rank([&] { run_command(command, {command_line.begin() + 2, command_line.end()}); });
}

}  // namespace
}  // namespace shardwave::cli

int main(int argc, char** argv) {
  return shardwave::cli::run_guarded([&] { return shardwave::cli::dispatch({argv, argv + argc}); });
}
