#include "shardwave/cli/train/report.h"

#include <fmt/core.h>

#include <string>
#include <vector>

#include "shardwave/cli/console.h"
#include "shardwave/dataio/core/human.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/trainer/config/settings.h"

namespace shardwave::cli {
namespace {

using Lines = std::vector<std::string>;

std::string labelled(std::string_view label, std::string_view text) {
  return fmt::format("{:<15}{}", label, text);
}

std::string with_commas(std::int64_t count) {
  std::string digits = std::to_string(count);
  for (std::int64_t at = std::ssize(digits) - 3; at > 0; at -= 3)
    digits.insert(static_cast<std::size_t>(at), ",");
  return digits;
}

std::string describe_steps(std::int64_t first, std::int64_t last) {
  if (first == 0) return counted(last, "step");
  if (first == last) return fmt::format("already finished at step {}", last);
  return fmt::format("resuming from step {} of {}", first, last);
}

Lines describe(const TrainConfig& config, const RunPlan& plan) {
  Lines lines{
      labelled("run",
               fmt::format("{}: {}, on {}", config.run.dir.string(),
                           describe_steps(plan.first_step, config.steps), counted(plan.world_size, "rank"))),
      labelled("data", fmt::format("{}: {} of '{}', validated on {} of '{}'", config.source,
                                   counted(plan.training_rows, "row"), config.loader.split,
                                   plan.validation_rows, plan.validation_split)),
      labelled("batch", fmt::format("{} of {} s, {} at {} Hz", counted(config.global_batch_size, "crop"),
                                    config.loader.seconds.value(), counted(plan.crops.channels, "channel"),
                                    plan.crops.sample_rate_hz)),
  };
  for (const NetworkSize& network : plan.networks)
    lines.push_back(labelled(network.name, with_commas(network.parameters) + " parameters"));
  return lines;
}

/// "loss 31.2  mel 1.43": the losses among `metrics`, by their short names.
std::string describe_losses(const Json& metrics) {
  std::string text;
  for (const auto& [name, value] : metrics_from_json(metrics)) {
    std::string_view label = std::string_view(name).substr(name.find('/') + 1);
    if (label.ends_with("_loss")) {
      label.remove_suffix(std::string_view("_loss").size());
      text += fmt::format("  {} {:.4g}", label, value);
    } else if (label == "loss") {
      text.insert(0, fmt::format("  loss {:.4g}", value));
    }
  }
  return std::string(trimmed(text));
}

void print(const Lines& lines) {
  for (const std::string& line : lines) print_line(line);
}

}  // namespace

RunObserver console_run_observer(const TrainConfig& config) {
  const auto started = [&config](const RunPlan& plan) {
    for (const std::string& line : describe(config, plan)) log_line(line);
  };
  const auto logged = [](const Json& line) {
    log_line(fmt::format("step {:<6} {:<5}  {}", to_text(line.at("step")),
                         line.contains("loss") ? "train" : "val", describe_losses(line)));
  };
  return {.observer = console_observer(), .started = started, .logged = logged};
}

void print_plan(const TrainConfig& config, const RunPlan& plan, bool as_json) {
  if (!as_json) {
    print(describe(config, plan));
    return;
  }
  Json parameters = Json::object();
  for (const NetworkSize& network : plan.networks) parameters[network.name] = network.parameters;
  const Json document{{"first_step", plan.first_step},           {"world_size", plan.world_size},
                      {"train_rows", plan.training_rows},        {"val_split", plan.validation_split},
                      {"val_rows", plan.validation_rows},        {"sample_rate", plan.crops.sample_rate_hz},
                      {"channels", plan.crops.channels},         {"parameters", parameters},
                      {"config", nest_sections(config.resolved)}};
  print_line(to_text(document));
}

void print_result(const TrainConfig& config, const RunResult& result, bool as_json) {
  if (as_json) {
    const Json document{{"step", config.steps},
                        {"validation", result.validation},
                        {"checkpoint", result.checkpoint},
                        {"metrics", result.metrics},
                        {"samples", result.samples}};
    print_line(to_text(document));
    return;
  }
  Lines lines{labelled("trained", counted(config.steps, "step"))};
  if (!result.validation.empty()) lines.push_back(labelled("validation", describe_losses(result.validation)));
  lines.push_back(labelled("checkpoint", result.checkpoint.string()));
  lines.push_back(labelled("metrics", result.metrics.string()));
  if (!result.samples.empty())
    lines.push_back(labelled("samples", result.samples.front().parent_path().string()));
  print(lines);
}

}  // namespace shardwave::cli
