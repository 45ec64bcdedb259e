#include <fmt/core.h>

#include <algorithm>

#include "shardwave/cli/commands/commands.h"
#include "shardwave/cli/terminal/common_arguments.h"
#include "shardwave/dataio/channel_statistics.h"
#include "shardwave/dataio/core/human.h"
#include "shardwave/dataio/formats/registry.h"
#include "shardwave/inspect/advice/advice.h"
#include "shardwave/inspect/summary/summary.h"
#include "shardwave/inspect/summary/wording.h"

namespace shardwave::cli {
namespace {

void print_histogram(const Json& histogram) {
  constexpr std::uint64_t kWidth = 36;
  const std::vector<double> edges = histogram["edges"];
  const std::vector<std::uint64_t> counts = histogram["counts"];
  if (counts.size() < 2) return;
  const std::uint64_t most = std::ranges::max(counts);
  for (std::size_t i = 0; i < counts.size(); ++i) {
    const std::string bar(((counts[i] * kWidth) + most - 1) / most, '#');
    print_line(fmt::format("    {:>16} |{}{}", fmt::format("{:.10g}-{:.10g} s", edges[i], edges[i + 1]), bar,
                           counts[i] > 0 ? fmt::format(" {}", counts[i]) : ""));
  }
}

void print_fields(const Json& split) {
  constexpr std::size_t kWidth = 100;
  std::string line;
  for (const auto& [field, description] : split["fields"].items()) {
    std::string item = field;
    if (description["filled"] != split["rows"]) {
      item += fmt::format(" (in {}, {})", counted(description["filled"], "row"),
                          human_share(description["filled"].get<double>() / split["rows"].get<double>()));
    }
    if (!line.empty() && line.size() + item.size() > kWidth) {
      print_line(line + ",");
      line = std::string(10, ' ') + item;
    } else {
      line += (line.empty() ? "  fields: " : ", ") + item;
    }
  }
  if (!line.empty()) print_line(line);
}

void print_split(const std::string& name, const Json& split) {
  print_line(fmt::format("{}: {}", name, headline_of_split(split)), Style::kHeading);
  for (const auto& [column, description] : split["columns"].items()) {
    print_line(fmt::format("  {}: {}", column, headline_of_column(description)));
    for (const Fact& fact : facts_of_column(description))
      print_line(fmt::format("    {:<14}{}", fact.label, fact.text));
    if (description.contains("durations")) print_histogram(description["durations"]["histogram"]);
  }
  print_fields(split);
  for (const Fact& fact : facts_of_values(split))
    print_line(fmt::format("    {:<13} {}", fact.label, fact.text));
}

/// So that a name from the data stays a name when the line is pasted into a shell.
std::string shell_word(const std::string& word) {
  const auto is_safe = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("_-./,:+").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_safe)) return word;
  std::string result = "'";
  for (const char c : word) result += c == '\'' ? std::string(R"('\'')") : std::string(1, c);
  return result + "'";
}

void print_advice(const std::string& heading, const char* heading_of_ways, const Advice& advice) {
  print_line(heading, Style::kHeading);
  std::size_t width = 0;
  for (const Advice::Found& found : advice.found) width = std::max(width, found.name.size());
  for (const Advice::Found& found : advice.found)
    print_line(fmt::format("  {:<{}}  {}", found.name, width, found.what));
  if (!advice.ways.empty()) print_line(heading_of_ways, Style::kHeading);
  for (const std::vector<std::string>& words : advice.ways) {
    std::string line = "  shardwave inspect";
    for (const std::string& word : words) line += " " + shell_word(word);
    print_line(line);
  }
  if (advice.description.empty()) return;
  print_line(fmt::format("To open them as one table, save this as {} and name that as the source:",
                         advice.description_file.native()),
             Style::kHeading);
  fmt::print("{}\n", advice.description);  // Plain ASCII.
  print_line(advice.caveat);
}

class Inspect : public Command {
 public:
  Help help() const override {
    return {"inspect", "Summarise a dataset's splits and columns", "shardwave inspect songs/ --stats"};
  }

  void declare(Arguments& arguments) override {
    source_.declare(arguments, "all");
    arguments.heading("Statistics");
    arguments.flag("--stats", "Read the values: levels, means and deviations, codebook use",
                   wants_statistics_);
    arguments.value("--stats-rows", "N", "Read only so many rows of each split", statistics_.rows);
    arguments.value("--columns", "A,B", "Only these columns (default: all)", statistics_.columns);
    arguments.value("-o,--output", "FILE", "Save the means and deviations of train, or of --split", output_);
    declare_force(arguments, force_);
  }

  void run(bool as_json) override {
    if (!wants_statistics_ && (output_ || statistics_.rows || !statistics_.columns.empty()))
      throw UsageError({}, "--stats-rows, --columns and -o need --stats", "add that, or leave them out");
    if (output_) source_.check_output(*output_, force_, kStatisticsFormat);
    source_.warn_if_run();
    const OneLookAtStores one_look;
    Json summary = summarise_or_advise(as_json);
    if (output_) save_channel_statistics(summary, *output_);
    const std::optional<Advice> advice =
        advise_on_layout(source_.path, summary["splits"].begin().key(), source_.options);
    if (advice) summary["advice"] = *advice;
    if (as_json) {
      print_line(to_text(summary));
      return;
    }
    print_line(fmt::format("{} ({})", source_.path, summary["format"].get<std::string>()));
    for (const auto& [name, split] : summary["splits"].items()) print_split(name, split);
    if (advice) print_advice(fmt::format("{} also holds", source_.path), "To use them:", *advice);
    if (output_) print_line(fmt::format("Wrote the means and deviations to {}", *output_));
  }

 private:
  Json summarise_or_advise(bool as_json) const {
    try {
      return summarise(source_.path, source_.split, source_.options,
                       wants_statistics_ ? std::optional(statistics_) : std::nullopt);
    } catch (const Error&) {
      const std::optional<Advice> advice = advise(source_.path);
      if (!advice || !needs_advice()) throw;
      print_result(as_json, {{"source", source_.path}, {"advice", *advice}}, [&] {
        print_advice(fmt::format("{} holds", source_.path),
                     advice->ways.size() > 1 ? "To open one of them:" : "To open it:", *advice);
      });
      if (!std::filesystem::is_directory(source_.path)) throw;
      throw DataError({.file = source_.path}, "is no dataset as it is", "open its files as the output says");
    }
  }

  /// Not if the user has said what to open, nor if the fault is in another option.
  bool needs_advice() const {
    if (!source_.options.dataset_key.empty() || !source_.options.metas.empty()) return false;
    try {
      summarise(source_.path, {}, {});
      return false;
    } catch (const Error&) {
      return true;
    }
  }

  SourceArguments source_;
  bool wants_statistics_ = false;
  StatisticsOptions statistics_;
  std::optional<std::string> output_;
  bool force_ = false;
};

}  // namespace

std::unique_ptr<Command> inspect_command() { return std::make_unique<Inspect>(); }

}  // namespace shardwave::cli
