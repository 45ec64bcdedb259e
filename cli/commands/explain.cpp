#include "shardwave/inspect/explain/explain.h"

#include <fmt/core.h>

#include "shardwave/cli/commands/commands.h"
#include "shardwave/cli/commands/loader_arguments.h"
#include "shardwave/cli/terminal/common_arguments.h"
#include "shardwave/dataio/core/human.h"
#include "shardwave/dataio/table/fields.h"
#include "shardwave/inspect/explain/run_job.h"
#include "shardwave/inspect/report/report.h"
#include "shardwave/loaders/options/data_spec.h"

namespace shardwave::cli {
namespace {

StepRange parse_steps(const std::string& text) {
  constexpr std::int64_t kMostSteps = 1'000'000;
  const std::size_t colon = text.find(':');
  StepRange steps;
  Arguments::parse("--steps", text.substr(0, colon), steps.first);
  steps.end = steps.first + (steps.first < INT64_MAX ? 1 : 0);
  if (colon != std::string::npos) Arguments::parse("--steps", text.substr(colon + 1), steps.end);
  if (steps.first < 0 || steps.end <= steps.first || steps.end - steps.first > kMostSteps) {
    throw UsageError({}, fmt::format("--steps cannot be '{}'", text),
                     "write one step, or up to a million like 100:110, which stops before 110");
  }
  return steps;
}

void print_substitution(const Json& bad) {
  const auto plain = [](const Json& text) { return plain_text(text); };
  std::string outcome = "the slot was masked";
  if (!bad["substitute"].is_null()) outcome = fmt::format("row {} took the slot", to_text(bad["substitute"]));
  if (!bad["substitute_file"].is_null()) outcome += ": " + plain(bad["substitute_file"]);
  print_line(
      fmt::format("    row {} was bad ({}), so {}", to_text(bad["row"]), plain(bad["finding"]), outcome),
      Style::kWarning);
}

void print_step(const Json& step, bool is_mixture) {
  print_line(fmt::format("step {} (epoch {}){}", to_text(step["step"]), to_text(step["epoch"]),
                         step["skipped"] == true ? ": skipped" : ""),
             Style::kHeading);
  for (std::size_t i = 0; i < step["rows"].size(); ++i) {
    std::string line = fmt::format("  slot {:<4}", to_text(step["slots"][i]));
    if (step.contains("ranks")) line += fmt::format(" rank {:<4}", to_text(step["ranks"][i]));
    if (step["files"][i].is_null()) {
      print_line(line + " masked");
      continue;
    }
    if (is_mixture) line += fmt::format(" source {}", to_text(step["sources"][i]));
    line += fmt::format(" row {:<8}", to_text(step["rows"][i]));
    if (!step["start_s"][i].is_null())
      line += fmt::format(" from {:8.3f} s", step["start_s"][i].get<double>());
    print_line(fmt::format("{}  {}", line, step["files"][i].get<std::string>()));
    if (step.contains("partners")) print_partners(step["partners"][i]);
    for (const Json& bad : step["substitutions"]) {
      if (bad["slot"] == step["slots"][i]) print_substitution(bad);
    }
  }
}

class Explain : public Command {
 public:
  Help help() const override {
    return {"explain", "Say which rows and crops a step has, from flags or from a run folder",
            "shardwave explain songs/ --global-batch-size 64 --seed 0 --seconds 1 --steps 81250:81252"};
  }

  void declare(Arguments& arguments) override {
    source_.declare(arguments, "train");
    arguments.add("--steps", "A:B", "From step A up to B, or just A; the first batch is step 0",
                  [this](const std::string& text) { steps_ = parse_steps(text); });
    arguments.require("--steps");
    arguments.value("--nodes", "N", "Give the cache size for each of so many (default: 1)", nodes_);
    arguments.value("-o,--output", "DIR", "Also make the batches, as .npy and .wav files", output_);
    arguments.add_repeatable("--source", "SRC", "If SRC is a run folder: where each of its sources is now",
                             [this](const std::string& path) { moved_sources_.push_back(path); });
    arguments.flag("--new-data", "Accept data that changed after the state or checkpoint was saved",
                   new_data_);
    arguments.heading("The job, unless SRC is a run folder");
    arguments.value("--state", "FILE", "A loader's state as JSON, for its settings and changes", state_);
    arguments.value("--bad-row-log", "FILE", "Add the substitutions that it lists", bad_row_log_);
    arguments.add_repeatable("--mix", "SRC", "A further source of a mixture",
                             [this](const std::string& path) { mixed_.push_back(path); });
    arguments.value("--weights", "W,W", "Of SRC and of each --mix (default: each row once in an epoch)",
                    weights_);
    loader_.declare(arguments, {"bad_row_log"});
  }

  void run(bool as_json) override {
    if (loader_.given.contains("rank") && !loader_.given.contains("world_size"))
      throw UsageError({}, "--rank needs --world-size", "pass both, or neither for the global batch");
    JobDescription job = holds_run(source_.path) ? run_job() : flagged_job();
    job.options.update(loader_.given);
    if (!state_.empty()) job.state = read_loader_state(state_);
    if (!bad_row_log_.empty()) job.bad_row_log = bad_row_log_;
    if (new_data_ && job.state.is_null())
      throw UsageError({}, "--new-data needs --state, or a run with a checkpoint", "leave it out");
    job.new_data = new_data_;
    Json result = explain(job, steps_, nodes_);
    if (!output_.empty()) {
      OutputGuard guard;
      for (const LoaderSource& source : job.sources) guard.protect(source.dataset.source(), source_.options);
      guard.check_folder(output_);
      result["written"] = write_batches(job, steps_, output_);
    }
    if (as_json) {
      print_line(to_text(result));
      return;
    }
    for (const Json& step : result["steps"]) print_step(step, job.sources.size() > 1);
    const Json& cache = result["cache"];
    print_line(fmt::format("An epoch has {}. On {}, a cache_limit of {} keeps a node's whole share{}.",
                           counted(result["steps_per_epoch"], "step"), counted(cache["nodes"], "node"),
                           human_bytes(cache["whole_share_bytes"]),
                           cache["least_bytes"].is_null() ? ""
                                                          : fmt::format(", and the loader needs at least {}",
                                                                        human_bytes(cache["least_bytes"]))));
    if (cache["least_bytes"].is_null()) print_line("For the crops' starts, pass --seconds.");
    for (const Json& folder : result.value("written", Json::array()))
      print_line("Wrote " + folder.get<std::string>());
  }

 private:
  JobDescription run_job() const {
    if (!mixed_.empty() || !weights_.empty() || source_.split)
      throw UsageError({.file = source_.path}, "is a run, which has its own data",
                       "leave out --mix, --weights and --split");
    for (const auto& [name, value] : loader_.given.items()) {
      if (name != "rank" && name != "world_size")
        throw UsageError({.file = source_.path}, fmt::format("is a run, which has its own {}", option(name)),
                         "leave that out, or name the data in place of the run");
    }
    return job_of_run(source_.path, moved_sources_, source_.options);
  }

  JobDescription flagged_job() const {
    if (!moved_sources_.empty())
      throw UsageError({.file = source_.path}, "is no run folder", "leave out --source");
    if (!weights_.empty() && (weights_.size() != mixed_.size() + 1 || !state_.empty()))
      throw UsageError({}, "--weights does not fit",
                       "give one for SRC and one for each --mix, or none with --state");
    const bool has_size = std::ranges::any_of(loader_.given.items(), [](const auto& item) {
      return item.key().find("batch_s") != std::string::npos;
    });
    if (!has_size && state_.empty())
      throw UsageError({}, "the rows depend on the batch size", "pass --global-batch-size or --state");
    DataSpec data{.sources = std::vector(mixed_.size() + 1, source_.spec()),
                  .loader = {.observer = source_.options.observer}};
    for (std::size_t i = 0; i < mixed_.size(); ++i) data.sources[i + 1].path = mixed_[i];
    for (std::size_t i = 0; i < weights_.size(); ++i) data.sources[i].weight = weights_[i];
    return {.sources = open_sources(data), .observer = data.loader.observer};
  }

  SourceArguments source_;
  StepRange steps_;
  int nodes_ = 1;
  bool new_data_ = false;
  std::filesystem::path output_;
  std::vector<std::string> moved_sources_;
  std::filesystem::path state_;
  std::filesystem::path bad_row_log_;
  std::vector<std::string> mixed_;
  std::vector<double> weights_;
  LoaderArguments loader_;
};

}  // namespace

std::unique_ptr<Command> explain_command() { return std::make_unique<Explain>(); }

}  // namespace shardwave::cli
