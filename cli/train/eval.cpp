#include <fmt/core.h>

#include "shardwave/cli/terminal/console.h"
#include "shardwave/cli/train/commands.h"
#include "shardwave/cli/train/report.h"
#include "shardwave/dataio/core/human.h"
#include "shardwave/sharder/launchers/launcher.h"
#include "shardwave/trainer/distributed/agreement.h"
#include "shardwave/trainer/infer/validation.h"

namespace shardwave::cli {
namespace {

class EvalCommand final : public Command {
 public:
  explicit EvalCommand(Invocation& invocation) : invocation_(invocation) {
    model_.options.makes_samples = false;
  }

  Help help() const override {
    return {
        "eval",
        "Score a trained model on held-out data, with the crops and noise of validation. It changes nothing",
        "shardwave eval runs/first/best --split test --all"};
  }

  void declare(Arguments& arguments) override {
    model_.declare(arguments);
    arguments.value("--split", "NAME", "Default: the run's validation split", split_);
    arguments.flag("--all", "Each row once, in place of run.eval_batches batches", all_rows_);
    local_ranks_.declare(arguments);
  }

  void run(bool as_json) override {
    const Ranks ranks = ranks_from_any_launcher();
    if (local_ranks_.must_launch(ranks)) {
      launch_ranks(local_ranks_.count, invocation_.command_line);
      return;
    }
    const Observer observer = ranks.rank == 0 ? console_observer() : Observer();
    take_device(model_.device(), ranks);
    const TrainedModel model = model_.open(ranks);
    model.take_device();
    const TrainConfig& config = model.config();
    const HeldOut data(config, model.crops(), split_, observer);
    if (!model.has_all_phases())
      observer.warn("an export holds no discriminator, so the figures that come from one mean nothing");
    const std::optional<std::int64_t> batches =
        all_rows_ || config.run.eval_batches == 0 ? std::nullopt : std::optional(config.run.eval_batches);
    const Team team(ranks, config.timeout);
    check_agreement(
        team, config,
        {{"the model", fmt::format("{} weights of step {}", name_of(model.weights()), model.step())},
         {"the data", describe_data(batches ? data.shuffled(ranks) : data.in_order(ranks))},
         {"--all", all_rows_}});
    const Metrics metrics = validate(model.recipe(), config, data, team, batches, observer);
    if (ranks.rank != 0) return;
    if (as_json) {
      print_model_json(model, {{"split", data.splits().front().split},
                               {"rows", data.rows()},
                               {"batches", batches ? Json(*batches) : Json()},
                               {"metrics", metrics}});
      return;
    }
    print_model(model);
    for (const RunSplit& split : data.splits()) {
      print_labelled("data",
                     fmt::format("{}{} of '{}'{}", batches ? fmt::format("{} batches from ", *batches) : "",
                                 counted(split.opened.dataset.rows(), "row"), split.split,
                                 config.sources.size() > 1 ? " of " + split.of->name : ""));
    }
    print_metrics(metrics);
  }

 private:
  Invocation& invocation_;
  ModelArguments model_;
  std::optional<std::string> split_;
  bool all_rows_ = false;
  LocalRanks local_ranks_;
};

}  // namespace

std::unique_ptr<Command> eval_command(Invocation& invocation) {
  return std::make_unique<EvalCommand>(invocation);
}

}  // namespace shardwave::cli
