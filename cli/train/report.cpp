#include "shardwave/cli/train/report.h"

#include <fmt/core.h>

#include <string>
#include <vector>

#include "shardwave/cli/terminal/console.h"
#include "shardwave/cli/train/commands.h"
#include "shardwave/dataio/core/human.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/trainer/config/settings.h"

namespace shardwave::cli {
namespace {

using Lines = std::vector<std::string>;

std::string labelled(std::string_view label, std::string_view text) {
  return fmt::format("{:<14} {}", label, text);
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

std::string describe_batches(const TrainConfig& config, const CropFormat& crops) {
  const bool is_cropped = crops.seconds || crops.column_frames;
  std::string text = config.global_batch_size > 0
                         ? counted(config.global_batch_size, is_cropped ? "crop" : "row")
                         : fmt::format("{} s of rows", config.loader.global_batch_seconds.value());
  if (crops.seconds)
    text += fmt::format(" of {}{} s", config.global_batch_size > 0 ? "" : "at most ", *crops.seconds);
  if (crops.column_frames) text += " of " + counted(*crops.column_frames, "frame");
  if (crops.sample_rate_hz > 0)
    text += fmt::format(", {} at {} Hz", counted(crops.channels, "channel"), crops.sample_rate_hz);
  for (const auto& [name, column] : crops.columns)
    text += ", " + name + (column.rate_hz ? fmt::format(" at {:.6g} Hz", *column.rate_hz) : "");
  return text;
}

Lines describe(const TrainConfig& config, const RunPlan& plan) {
  Lines lines{labelled(
      "run", fmt::format("{}: {}, on {}", config.run.dir.string(),
                         describe_steps(plan.first_step, plan.last_step), counted(plan.world_size, "rank")))};
  for (std::size_t i = 0; i < plan.sources.size(); ++i) {
    const SourceSpec& spec = config.sources[i].spec;
    const PlannedSource& source = plan.sources[i];
    lines.push_back(
        labelled("data", fmt::format("{}: {} of '{}'{}, validated on {} of '{}'", spec.path.native(),
                                     counted(source.training_rows, "row"), spec.open.split,
                                     spec.weight ? fmt::format(" with weight {}", *spec.weight) : "",
                                     source.validation_rows, source.validation_split)));
    if (source.filtered_rows > 0) {
      lines.push_back(
          labelled("", fmt::format("{} left out by data.where, data.min_seconds or data.max_seconds",
                                   counted(source.filtered_rows, "other row"))));
    }
  }
  lines.push_back(labelled("batch", describe_batches(config, plan.crops)));
  lines.push_back(
      labelled("device", fmt::format("{}, in {}{}", config.device == DeviceKind::kCuda ? "GPU" : "CPU",
                                     name_of(plan.precision), plan.tf32 ? " with TF32" : "")));
  for (const NetworkSize& network : plan.networks)
    lines.push_back(labelled(network.name, with_commas(network.parameters) + " parameters"));
  lines.push_back(labelled("checkpoint", human_bytes(plan.checkpoint_bytes) + " each"));
  if (plan.cache) {
    lines.push_back(
        labelled("cache", fmt::format("room for {}; a node's share is {}", human_bytes(plan.cache_room_bytes),
                                      human_bytes(plan.cache->whole_share))));
  }
  return lines;
}

/// "loss 31.2  mel 1.43": those among `metrics` whose names start with `group`, by their short names.
std::string describe_losses(const Json& metrics, std::string_view group) {
  std::string text;
  for (const auto& [name, value] : metrics_from_json(metrics)) {
    if (!name.starts_with(group)) continue;
    std::string_view label = std::string_view(name).substr(group.size());
    const bool is_score = !group.empty() && !group.starts_with("val");
    if (label == "loss") {
      text.insert(0, fmt::format("  loss {:.4g}", value));
    } else if (is_score || (label.ends_with("_loss") && label.find('/') == std::string_view::npos)) {
      if (!is_score) label.remove_suffix(std::string_view("_loss").size());
      text += fmt::format("  {} {:.4g}", label, value);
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
  const auto logged = [&config](const Json& line) {
    std::vector<std::pair<std::string, std::string>> groups{{"", "train"}, {"val/", "val"}};
    for (const RunSource& source : config.sources)
      groups.emplace_back("val/" + source.name + "/", "val    " + source.name + ":");
    groups.insert(groups.end(), {{"val_ema/", "ema"}, {"samples/", "heard"}, {"outside/", "yours"}});
    for (const auto& [group, label] : groups) {
      const std::string losses = describe_losses(line, group);
      if (!losses.empty())
        log_line(fmt::format("step {:<6} {:<5}  {}", to_text(line.at("step")), label, losses));
    }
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
  Json resolved = config.resolved;
  resolved.update({{"train.precision", name_of(plan.precision)}, {"train.tf32", plan.tf32}});
  Json cache;
  if (plan.cache)
    cache = {{"room_bytes", plan.cache_room_bytes},
             {"least_bytes", plan.cache->least},
             {"share_bytes", plan.cache->whole_share}};
  std::uint64_t training_rows = 0;
  std::uint64_t validation_rows = 0;
  Json sources = Json::array();
  for (const auto& [rows, val_split, val_rows, filtered_rows] : plan.sources) {
    training_rows += rows;
    validation_rows += val_rows;
    sources.push_back({{"name", config.sources[sources.size()].name},
                       {"train_rows", rows},
                       {"filtered_rows", filtered_rows},
                       {"val_split", val_split},
                       {"val_rows", val_rows}});
  }
  const Json document{{"first_step", plan.first_step},
                      {"world_size", plan.world_size},
                      {"train_rows", training_rows},
                      {"val_split", plan.sources[0].validation_split},
                      {"val_rows", validation_rows},
                      {"sources", sources},
                      {"sample_rate", plan.crops.sample_rate_hz},
                      {"channels", plan.crops.channels},
                      {"parameters", parameters},
                      {"steps", plan.last_step},
                      {"steps_per_epoch", plan.steps_per_epoch},
                      {"checkpoint_bytes", plan.checkpoint_bytes},
                      {"cache", cache},
                      {"config", nest_sections(resolved)}};
  print_line(to_text(document));
}

void print_result(const RunResult& result, bool as_json) {
  if (as_json) {
    const Json document{{"step", result.step},
                        {"validation", result.validation},
                        {"checkpoint", result.checkpoint},
                        {"metrics", result.metrics},
                        {"samples", result.samples},
                        {"stopped", result.stopped},
                        {"best", result.best_checkpoint ? Json(*result.best_checkpoint) : Json()},
                        {"test", result.test_scores}};
    print_line(to_text(document));
    return;
  }
  Lines lines{result.stopped
                  ? labelled("stopped",
                             fmt::format("after step {}; the same command goes on from there", result.step))
                  : labelled("trained", counted(result.step, "step"))};
  if (!result.validation.empty())
    lines.push_back(labelled("validation", describe_losses(result.validation, "val/")));
  if (!result.test_scores.empty())
    lines.push_back(labelled("test", describe_losses(result.test_scores, "test/")));
  lines.push_back(labelled("checkpoint", result.checkpoint.string()));
  if (result.best_checkpoint) lines.push_back(labelled("best", result.best_checkpoint->string()));
  lines.push_back(labelled("metrics", result.metrics.string()));
  if (!result.samples.empty())
    lines.push_back(labelled("samples", result.samples.front().parent_path().string()));
  print(lines);
}

void print_model_json(const TrainedModel& model, const Json& result) {
  Json json{{"model", model.source()}, {"step", model.step()}, {"weights", name_of(model.weights())}};
  json.update(result);
  print_line(to_text(json));
}

void print_model(const TrainedModel& model) {
  print_labelled("model", fmt::format("{}: {} weights of step {}", model.source().string(),
                                      model.weights() == Weights::kEma ? "EMA" : "live", model.step()));
}

void print_metrics(const Metrics& metrics) {
  std::size_t width = 14;
  for (const auto& [name, value] : metrics) width = std::max(width, name.size());
  for (const auto& [name, value] : metrics) print_line(fmt::format("{:<{}} {:.5g}", name, width, value));
}

void print_labelled(std::string_view label, std::string_view text) { print_line(labelled(label, text)); }

}  // namespace shardwave::cli
