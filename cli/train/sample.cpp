#include <fmt/core.h>

#include "shardwave/cli/console.h"
#include "shardwave/cli/train/commands.h"
#include "shardwave/cli/train/report.h"
#include "shardwave/dataio/core/human.h"
#include "shardwave/trainer/infer/sampling.h"

namespace shardwave::cli {
namespace {

class SampleCommand final : public Command {
 public:
  Help help() const override {
    return {"sample",
            "Make sounds with a trained model, from held-out rows or a prompt. The keys sample.* steer it",
            "shardwave sample runs/flow --prompt 'a dog barks' sample.codec=runs/codec -o heard/"};
  }

  void declare(Arguments& arguments) override {
    model_.declare(arguments);
    arguments.text("-o,--output", "FOLDER", "Default: samples/ in the working directory", job_.folder);
    arguments.number("--count", "N", "Default: run.samples, or 1 with a prompt", job_.count);
    arguments.flag("--all", "One for each row of the split", all_rows_);
    arguments.text("--split", "NAME", "Default: the run's validation split", split_);
    arguments.text("--prompt", "TEXT", "In place of rows, for a model that reads text", job_.prompt);
    arguments.number("--seed", "S", "Default: 0", job_.seed);
  }

  void run(bool as_json) override {
    if (job_.count && (*job_.count < 1 || all_rows_))
      throw UsageError({}, "--count is below 1, or given with --all", "ask for some samples, in one way");
    if (job_.prompt && (all_rows_ || split_))
      throw UsageError({}, "--prompt takes the place of rows", "leave out --all and --split");
    const TrainedModel model = model_.open();
    const TrainConfig& config = model.config();
    job_.observer = console_observer();
    std::optional<HeldOut> data;
    if (all_rows_ || split_ || (!job_.prompt && config.recipe->sample_input() != SampleInput::kNothing))
      job_.data = &data.emplace(config, model.crops(), split_, job_.observer);
    if (!all_rows_ && !job_.count)
      job_.count = job_.prompt ? 1 : std::max<std::int64_t>(1, config.run.samples);
    print(model, make_samples(model.recipe(), config, model.crops(), job_), as_json);
  }

 private:
  void print(const TrainedModel& model, const Samples& samples, bool as_json) const {
    if (as_json) {
      print_line(to_text({{"model", model.source()},
                          {"step", model.step()},
                          {"weights", name_of(model.weights())},
                          {"count", samples.count},
                          {"files", samples.files},
                          {"scores", samples.scores}}));
      return;
    }
    print_model(model);
    print_labelled("samples",
                   fmt::format("{} in {}", counted(samples.files.size(), "file"), job_.folder.string()));
    print_metrics(samples.scores);
  }

  ModelArguments model_;
  SamplingJob job_{.folder = "samples"};
  std::optional<std::string> split_;
  bool all_rows_ = false;
};

}  // namespace

std::unique_ptr<Command> sample_command(Invocation& /*invocation*/) {
  return std::make_unique<SampleCommand>();
}

}  // namespace shardwave::cli
