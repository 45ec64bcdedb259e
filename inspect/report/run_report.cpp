#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <map>

#include "shardwave/dataio/core/human.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/formats/folder/folder_listing.h"
#include "shardwave/dataio/io/folders.h"
#include "shardwave/dataio/io/text_stream.h"
#include "shardwave/dataio/table/fields.h"
#include "shardwave/inspect/report/charts.h"
#include "shardwave/inspect/report/report.h"
#include "shardwave/inspect/report/sample_view.h"

namespace shardwave {
namespace {

namespace fs = std::filesystem;
using Curves = std::map<std::string, Curve>;

constexpr const char* kRunFormat = "shardwave-run";
constexpr int kRunVersion = 1;
constexpr const char* kStepTime = "time/step_s";
constexpr const char* kWaitTime = "time/data_wait_s";
constexpr std::size_t kMostRunSamples = 24;

Curves read_metrics(const fs::path& file, const Observer& observer) {
  Curves curves;
  if (!stamp_of(file)) return curves;
  const File readable = File::open_regular(file);
  std::ifstream lines(file);
  RowTally damaged;
  std::uint64_t number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    const Json metrics = Json::parse(line, nullptr, /*allow_exceptions=*/false);
    if (!metrics.contains("step") || !metrics["step"].is_number_unsigned()) {
      // The last line may be half written.
      if (!line.empty() && !lines.eof()) damaged.add(number);
      continue;
    }
    for (const auto& [name, value] : metrics.items()) {
      if (name != "step" && (value.is_number() || value.is_null()))
        curves[name].push_back({metrics["step"], value.is_null() ? NAN : value.get<double>()});
    }
  }
  if (lines.bad()) throw_system_error(file, "read", errno);
  if (damaged.count > 0) {
    observer.warn(fmt::format("{}:{}: is no line of metrics, and is left out ({} in all)", file.native(),
                              damaged.first, damaged.count));
  }
  return curves;
}

const Curve& curve_of(const Curves& curves, const std::string& name) {
  static const Curve none;
  const auto found = curves.find(name);
  return found == curves.end() ? none : found->second;
}

/// Each line holds the mean over the steps since the line before.
double total_of(const Curve& curve) {
  double total = 0;
  double before = 0;
  for (const auto& [step, value] : curve)
    total += (step - std::exchange(before, step)) * (std::isfinite(value) ? value : 0);
  return total;
}

std::string figure(double value) {
  return std::isfinite(value) ? fmt::format("{:.4g}", value) : "not finite";
}

Html metric_card(const std::string& name, const Curve& training, const Curve& validation = {}) {
  Html key;
  const auto add_key = [&](const Curve& curve, const char* style, const char* what) {
    if (!curve.empty())
      key += Html::tag("span", {{"class", style}},
                       fmt::format("● {}, last {}", what, figure(curve.back().value)));
  };
  add_key(training, "first", "training");
  add_key(validation, "second", "validation");
  Html notes = box("note", key);
  const auto broken =
      std::ranges::find_if(training, [](const CurvePoint& point) { return !std::isfinite(point.value); });
  if (broken != training.end())
    notes += box("note fault", fmt::format("First not finite at step {:.0f}", broken->step));
  return card(name, curve_chart(training, validation) + notes);
}

/// 0 if the config has no such number.
double setting(const Json& config, const char* section, const char* key) {
  const bool has_it =
      config.contains(section) && config[section].contains(key) && config[section][key].is_number();
  return has_it ? config[section][key].get<double>() : 0;
}

Html run_overview(const Curves& curves, const Json& config) {
  double steps = 0;
  for (const auto& [name, curve] : curves) steps = std::max(steps, curve.back().step);
  const double planned = setting(config, "train", "steps");
  Html tiles = tile(fmt::format("{:.0f}", steps),
                    planned > 0 ? fmt::format("of {:.0f} steps logged", planned) : "steps logged");
  if (const Curve& loss = curve_of(curves, "loss"); !loss.empty())
    tiles += tile(figure(loss.back().value), "last loss", std::isfinite(loss.back().value) ? "" : "bad");
  const Curve& step_times = curve_of(curves, kStepTime);
  if (const double seconds = total_of(step_times); seconds > 0) {
    const double waiting = total_of(curve_of(curves, kWaitTime)) / seconds;
    tiles += tile(human_seconds(seconds), "in training steps") +
             tile(figure(step_times.back().step / seconds), "steps per second") +
             tile(human_share(waiting), "waiting for data", waiting > 0.05 ? "bad" : "good");
  }
  return box("tiles", tiles);
}

Html speed_section(const Curves& curves, const Json& config) {
  const double items = setting(config, "data", "global_batch_size");
  const double audio_s = items * setting(config, "data", "seconds");
  const auto per_second = [&](double per_step) {
    Curve rates = curve_of(curves, kStepTime);
    for (CurvePoint& point : rates) point.value = per_step / point.value;
    return rates;
  };
  const Curve steps = per_second(1);
  if (steps.empty()) return {};
  Html cards =
      items > 0 ? metric_card("Rows per second", per_second(items)) : metric_card("Steps per second", steps);
  if (audio_s > 0) cards += metric_card("Seconds of audio per second", per_second(audio_s));
  if (Curve waits = curve_of(curves, kWaitTime); waits.size() == steps.size()) {
    for (std::size_t i = 0; i < waits.size(); ++i) waits[i].value *= 100 * steps[i].value;
    cards += metric_card("Waiting for data (% of rank 0's step)", waits);
  }
  return card_section("Throughput", cards);
}

Html metrics_section(const std::string& heading, const Curves& curves, bool of_losses) {
  std::set<std::string> names;
  for (const auto& [name, curve] : curves) names.insert(name.starts_with("val/") ? name.substr(4) : name);
  Html cards;
  for (const std::string& name : names) {
    const bool is_loss = name.find('/') == std::string::npos || curves.contains("val/" + name);
    if (is_loss != of_losses || name == kStepTime || name == kWaitTime) continue;
    const Html one = metric_card(name, curve_of(curves, name), curve_of(curves, "val/" + name));
    cards = name == "loss" ? one + cards : cards + one;
  }
  return card_section(heading, cards);
}

Html run_samples_section(const fs::path& folder) {
  std::vector<std::string> names = names_in(folder);
  std::erase_if(names, [](const std::string& name) { return is_clutter(name) || !has_audio_suffix(name); });
  std::ranges::sort(names);
  names.resize(std::min(names.size(), kMostRunSamples));
  // "0-original" and "0-reconstruction" go together.
  std::map<std::string, Html> groups;
  for (const std::string& name : names) {
    groups[name.substr(0, name.find_first_of("-."))] +=
        tag("p", name) + sample_view(Dataset(folder / name), 0, "audio");
  }
  Html cards;
  for (const auto& [group, views] : groups) cards += card("Sample " + group, views);
  return card_section("Samples of the latest evaluation", cards);
}

Html config_section(const Json& config) {
  std::vector<Fact> facts;
  const std::function<void(const std::string&, const Json&)> add = [&](const std::string& key,
                                                                       const Json& value) {
    if (!value.is_object()) {
      facts.push_back({key, plain_text(value)});
      return;
    }
    for (const auto& [name, member] : value.items())
      add(key.empty() ? name : fmt::format("{}.{}", key, name), member);
  };
  add("", config);
  if (facts.empty()) return {};
  return tag("h2", "Config") +
         box("card", tag("details", tag("summary", counted(facts.size(), "setting")) + fact_table(facts)));
}

}  // namespace

bool holds_run(const fs::path& folder) {
  std::error_code unreadable;
  return fs::is_regular_file(folder / "run.json", unreadable) &&
         open_file(folder / "run.json")->read_text(0, 4096).find(kRunFormat) != std::string::npos;
}

std::string report_on_run(const fs::path& folder, const Observer& observer) {
  const auto read_json = [&](const char* name) {
    return parse_json(read_text_file(folder / name), folder / name);
  };
  check_format(read_json("run.json"), kRunFormat, kRunVersion, folder / "run.json");
  const Json config = stamp_of(folder / "config.json") ? read_json("config.json") : Json::object();
  const Curves curves = read_metrics(folder / "metrics.jsonl", observer);
  return Html::page("training run", folder,
                    run_overview(curves, config) + metrics_section("Losses by step", curves, true) +
                        speed_section(curves, config) + run_samples_section(folder / "samples") +
                        metrics_section("Other metrics", curves, false) + config_section(config));
}

}  // namespace shardwave
