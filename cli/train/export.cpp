#include <fmt/core.h>

#include "shardwave/cli/terminal/common_arguments.h"
#include "shardwave/cli/train/commands.h"
#include "shardwave/cli/train/report.h"
#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/human.h"

namespace shardwave::cli {
namespace {

class ExportCommand final : public Command {
 public:
  Help help() const override {
    return {"export", "Write a run's weights as one safetensors file, for Python and for the other commands",
            "shardwave export runs/first -o codec.safetensors --no-weight-norm"};
  }

  void declare(Arguments& arguments) override {
    model_.declare(arguments);
    arguments.value("-o,--output", "FILE", "Ends in .safetensors", file_);
    arguments.require("--output");
    arguments.flag("--no-weight-norm", "Join each weight_g and weight_v into one weight", folds_);
    declare_force(arguments, force_);
  }

  void run(bool as_json) override {
    if (file_.extension() != ".safetensors")
      throw UsageError({.file = file_}, "only safetensors is written",
                       "end the name in .safetensors; Python reads it with safetensors.torch.load_file");
    const TrainedModel model = model_.open();
    OutputGuard guard(force_);
    model.protect_in(guard);
    const ExportSummary summary = model.save(file_, !folds_, &guard);
    if (as_json) {
      print_model_json(model, {{"file", file_}, {"tensors", summary.tensors}, {"bytes", summary.bytes}});
      return;
    }
    print_model(model);
    print_labelled("wrote", fmt::format("{}: {}, {}", file_.string(), counted(summary.tensors, "tensor"),
                                        human_bytes(summary.bytes)));
  }

 private:
  ModelArguments model_;
  std::filesystem::path file_;
  bool folds_ = false;
  bool force_ = false;
};

}  // namespace

std::unique_ptr<Command> export_command(Invocation& /*invocation*/) {
  return std::make_unique<ExportCommand>();
}

}  // namespace shardwave::cli
