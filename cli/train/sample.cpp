#include <fmt/core.h>

#include <algorithm>

#include "shardwave/cli/terminal/common_arguments.h"
#include "shardwave/cli/terminal/console.h"
#include "shardwave/cli/train/commands.h"
#include "shardwave/cli/train/report.h"
#include "shardwave/dataio/core/human.h"
#include "shardwave/trainer/coding/decode.h"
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
    arguments.value("-o,--output", "FOLDER", "Default: samples/ in the working directory", job_.folder);
    declare_force(arguments, force_);
    arguments.value("--count", "N", "Default: run.samples, or 1 with a prompt", job_.count);
    arguments.flag("--all", "One for each row of the split", all_rows_);
    arguments.value("--split", "NAME", "Default: the run's validation split", split_);
    arguments.value("--prompt", "TEXT", "In place of rows, for a model that reads text", job_.prompt);
    arguments.value("--seed", "S", "Default: 0", job_.seed);
    arguments.add("--codec", "NAME", "The same as sample.codec=NAME", [this](const std::string& name) {
      model_.options.overrides.push_back("sample.codec=" + name);
    });
    arguments.heading("With a codec as RUN");
    arguments.value("--input", "FILE", "Reconstruct this audio file; -o may then be a .wav", decoding_.input);
    arguments.value("--source", "SRC", "Or decode rows of this dataset, from its split train",
                    decoding_.source);
    arguments.value("--column", "NAME", "Its latents or codes (default: audio, which is reconstructed)",
                    column_);
    arguments.value("--codebooks", "N", "Of its codes, only the first so many", decoding_.codebooks,
                    {.least = 1});
    arguments.value("--row", "N", "The first of --count rows (default: 0, and one row)", row_);
    arguments.heading("Opening --source");
    arguments.add(without(options_of(decoding_.open), {"split"}));
    arguments.heading("Options");
  }

  void run(bool as_json) override {
    if (job_.count && (*job_.count < 1 || all_rows_))
      throw UsageError({}, "--count is below 1, or given with --all", "ask for some samples, in one way");
    if (job_.prompt && (all_rows_ || split_))
      throw UsageError({}, "--prompt takes the place of rows", "leave out --all and --split");
    if (const OptionTable given = given_options(decoding_.open); !given.empty() && !decoding_.source)
      throw UsageError({}, option(given[0].id) + " needs --source",
                       "for the run's own data, write data." + given[0].id + "=VALUE");
    if (decoding_.input || decoding_.source || column_ || row_ || decoding_.codebooks) {
      decode(as_json);
      return;
    }
    take_device(model_.device(), {});
    const TrainedModel model = model_.open();
    OutputGuard guard(force_);
    model.protect_in(guard);
    job_.guard = &guard;
    model.take_device();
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
  void decode(bool as_json) {
    if (decoding_.input.has_value() == decoding_.source.has_value() || job_.prompt || job_.seed != 0)
      throw UsageError({}, "a codec decodes either --input or --source",
                       "give one, and no --prompt or --seed");
    if (decoding_.input && (column_ || row_ || split_ || job_.count || all_rows_))
      throw UsageError({}, "--input is one file, without rows or columns", "use --source for a dataset");
    decoding_.open.split = split_.value_or("train");
    decoding_.open.observer = console_observer();
    decoding_.column = column_.value_or(decoding_.column);
    decoding_.first_row = row_.value_or(0);
    decoding_.rows = all_rows_ ? UINT64_MAX : static_cast<std::uint64_t>(job_.count.value_or(1));
    decoding_.out = job_.folder;
    // Only a model of ours has settings and averages to choose from; open() tells so of another.
    const ModelOptions& chosen = model_.options;
    const auto names_device = [](const std::string& key) {
      return key == "device=auto" || key == "device=cpu" || key == "device=cuda";
    };
    const bool is_published = std::ranges::all_of(chosen.overrides, names_device) && !chosen.weights &&
                              !chosen.ema_width && is_published_codec(model_.path);
    take_device(model_.device(), {});
    decoding_.guard = OutputGuard(force_);
    const std::optional<TrainedModel> model = is_published ? std::nullopt : std::optional(model_.open());
    spell_options(as_flag);
    const std::vector<std::filesystem::path> files =
        model ? decode_to_wav(*model, decoding_) : decode_to_wav(model_.path, decoding_);
    if (as_json) {
      print_line(to_text({{"model", model_.path}, {"count", files.size()}, {"files", files}}));
    } else {
      for (const std::filesystem::path& file : files) print_line(fmt::format("Wrote {}", file.string()));
    }
  }

  void print(const TrainedModel& model, const Samples& samples, bool as_json) const {
    if (as_json) {
      print_model_json(model,
                       {{"count", samples.count}, {"files", samples.files}, {"scores", samples.scores}});
      return;
    }
    print_model(model);
    print_labelled("samples",
                   fmt::format("{} in {}", counted(samples.files.size(), "file"), job_.folder.string()));
    print_metrics(samples.scores);
  }

  ModelArguments model_;
  SamplingJob job_{.folder = "samples", .insists_on_sound = true};
  std::optional<std::string> split_;
  bool all_rows_ = false;
  bool force_ = false;
  DecodeJob decoding_;
  std::optional<std::string> column_;
  std::optional<std::uint64_t> row_;
};

}  // namespace

std::unique_ptr<Command> sample_command(Invocation& /*invocation*/) {
  return std::make_unique<SampleCommand>();
}

}  // namespace shardwave::cli
