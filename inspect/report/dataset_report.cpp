#include <fmt/core.h>

#include <algorithm>

#include "shardwave/dataio/core/human.h"
#include "shardwave/dataio/core/ordered_map.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/table/fields.h"
#include "shardwave/dataio/transcript.h"
#include "shardwave/inspect/report/charts.h"
#include "shardwave/inspect/report/report.h"
#include "shardwave/inspect/report/sample_view.h"
#include "shardwave/inspect/rows/row_reading.h"
#include "shardwave/inspect/summary/summary.h"
#include "shardwave/inspect/verify/shard_files.h"

namespace shardwave {
namespace {

constexpr std::uint64_t kMostSamples = 100;

Html overview(const Json& summary, const std::optional<VerifyResult>& verified) {
  std::uint64_t rows = 0;
  std::uint64_t bytes = 0;
  double seconds = 0;
  for (const Json& split : summary["splits"]) {
    rows += split["rows"].get<std::uint64_t>();
    bytes += split["bytes"].get<std::uint64_t>();
    seconds += split["seconds"].get<double>();
  }
  Html tiles;
  if (!summary["splits"].empty()) {
    tiles = tile(std::to_string(rows), "rows in " + counted(summary["splits"].size(), "split"));
    if (seconds > 0) tiles += tile(human_seconds(seconds), "in all");
    tiles += tile(human_bytes(bytes), "stored") + tile(summary["format"], "format");
  }
  if (verified)
    tiles +=
        tile(std::to_string(verified->faults()), verified->faults() == 1 ? "fault found" : "faults found",
             verified->counts.empty() ? "good" : "bad");
  return box("tiles", tiles);
}

Html findings_section(const VerifyResult& result, bool is_deep) {
  std::string scope = is_deep
                          ? "Every row was decoded, and compared with the others."
                          : "Files, checksums and alignment were checked. With --deep, so are the values, "
                            "durations, duplicates and leaks.";
  for (const std::string& column : result.unchecked_tokens)
    scope += fmt::format(" The range of '{0}' needs --codebook-size {0}=N.", column);
  if (result.blemished_files > 0)
    scope += fmt::format(" shardwave verify notes blemishes in {}.", counted(result.blemished_files, "file"));
  Html cards;
  for (const auto& [kind, count] : result.counts) {
    std::vector<Fact> lines;
    std::set<std::string> remedies;
    for (const Finding& finding : result.findings) {
      if (finding.kind != kind) continue;
      const Place& place = finding.place;
      lines.push_back(
          {finding.split + (place.row ? fmt::format(" row {}", *place.row) : ""),
           fmt::format("{}: {}", to_string(Place{.file = place.file, .line = place.line}), finding.finding)});
      remedies.insert(finding.remedy);
    }
    Html notes;
    for (const std::string& remedy : remedies) notes += box("note", "Remedy: " + remedy + ".");
    if (lines.size() < count)
      notes +=
          box("note", fmt::format("{} more are listed by shardwave verify -o FILE.", count - lines.size()));
    cards += box("card",
                 Html::tag("h3", {{"class", "fault"}},
                           fmt::format("{}: {}", name_of(kind),
                                       counted(count, kind == FaultKind::kReadFailed ? "read" : "fault"))) +
                     fact_table(lines) + notes);
  }
  return tag("h2", "Findings") + tag("p", (cards.empty() ? "None. " : "") + scope) + box("stack", cards);
}

Html column_cards(const std::string& name, const Json& column) {
  const std::vector<Fact> facts = facts_of_column(column);
  Html cards = card(name, tag("p", headline_of_column(column)) + fact_table(facts), facts.size() > 7);
  const auto add_histogram = [&](const Json& owner, const char* key, const char* what, const char* unit) {
    if (owner.contains(key) && !owner[key].is_null() && owner[key]["histogram"]["counts"].size() > 1)
      cards += card(fmt::format("{}: rows by {} ({})", name, what, unit), histogram_chart(owner[key], unit));
  };
  const auto add_bars = [&](const std::vector<double>& values, const char* what, const char* item) {
    if (values.size() > 1 && values.size() <= 1024)
      cards += card(fmt::format("{}: {} of each {}", name, what, item), bar_chart(values, item));
  };
  const Json statistics = column.value("stats", Json::object());
  add_histogram(column, "durations", "length", "s");
  const Json levels = statistics.value("levels", statistics);
  add_histogram(levels, "loudness_lufs", "loudness", "LUFS");
  add_histogram(levels, "peak_db", "peak", "dBFS");
  add_bars(statistics.value("mean", Json::array()), "mean", "channel");
  add_bars(statistics.value("std", Json::array()), "deviation", "channel");
  std::vector<double> perplexities;
  for (const Json& codebook : statistics.value("codebooks", Json::array()))
    perplexities.push_back(codebook["perplexity"]);
  add_bars(perplexities, "perplexity", "codebook");
  return cards;
}

Html split_section(const std::string& name, const Json& split) {
  Html cards;
  for (const auto& [column, description] : split["columns"].items())
    cards += column_cards(column, description);
  std::vector<Fact> fields;
  for (const auto& [field, description] : split["fields"].items()) {
    const double share = description["filled"].get<double>() / std::max(1.0, split["rows"].get<double>());
    fields.push_back(
        {field, fmt::format("in {} ({})", counted(description["filled"], "row"), human_share(share))});
  }
  if (!fields.empty()) cards += card("Fields", fact_table(fields), fields.size() > 7);
  if (const std::vector<Fact> values = facts_of_values(split); !values.empty())
    cards += card("Commonest values", fact_table(values), values.size() > 3);
  return card_section(fmt::format("{}: {}", name, headline_of_split(split)), cards);
}

/// Its label or its words, which a card shows at once.
bool says_what_it_is(const std::string& field, const Json& split) {
  constexpr auto kTelling =
      std::to_array<std::string_view>({"label", "class", "category", "genre", "tag", "speaker", "caption"});
  const std::string name = lower_case(field);
  return (names_a_transcript(field) && !split["columns"].contains("text")) ||
         std::ranges::any_of(kTelling,
                             [&](std::string_view word) { return name.find(word) != std::string::npos; });
}

Html row_card(const Dataset& dataset, std::uint64_t row, const Json& split) {
  Html content;
  for (const std::string& column : dataset.column_names()) content += sample_view(dataset, row, column);
  std::vector<Fact> fields;
  try {
    const Json metas = dataset.metas().row(row);
    for (const auto& [field, value] : metas.items()) fields.push_back({field, shortened(plain_text(value))});
  } catch (const DataError& fault) {
    fields.push_back({"metas", fault.finding()});
  }
  std::vector<Fact> telling;
  std::ranges::copy_if(fields, std::back_inserter(telling),
                       [&](const Fact& fact) { return says_what_it_is(fact.label, split); });
  if (fields.size() > 4 && !telling.empty()) content += fact_table(telling);
  const Html table = fact_table(fields);
  return card(
      fmt::format("Row {}", row),
      content + (fields.size() > 4 ? tag("details", tag("summary", counted(fields.size(), "field")) + table)
                                   : table));
}

Html samples_section(const Dataset& dataset, std::uint64_t count, const Json& split) {
  const RowSample rows(dataset.rows(), count);
  Html cards;
  ordered_for(
      rows.size(), 1, [&](std::uint64_t i) { return row_card(dataset, rows[i], split); },
      [&](std::uint64_t, const Html& one) { cards += one; });
  return card_section("Samples of " + dataset.split(), cards);
}

/// A split with a lost shard is what a report is wanted for, so the findings stand in for its summary.
Json summarise_whole_splits(const std::string& source, const ReportOptions& options) {
  OpenOptions open = options.checks.source;
  const std::optional<std::string>& chosen = options.checks.split;
  Json summary{{"splits", Json::object()}};
  for (const std::string& name : chosen ? std::vector{*chosen} : splits_of(source, open)) {
    try {
      summary.update(summarise(source, name, open, options.statistics), /*merge_objects=*/true);
    } catch (const DataError& fault) {
      if (!options.verifies || find_lost_shards(source, name).empty()) throw;
      open.observer.warn(fmt::format("of '{}' the report has only the findings: {}", name, fault.what()));
    }
  }
  return summary;
}

}  // namespace

DatasetReport report_on_dataset(const std::string& source, const ReportOptions& options) {
  const VerifyOptions& checks = options.checks;
  if (options.samples > kMostSamples)
    throw UsageError({}, fmt::format("{} cannot be {}", option("samples"), options.samples),
                     fmt::format("choose up to {}", kMostSamples));
  if (!options.verifies && checks.chooses_checks())
    throw UsageError({}, option("no_verify") + " leaves nothing for the other checks to do",
                     "choose one or the other");
  // Verifying rebuilds indexes, which would give each of their warnings again.
  const Json summary = summarise_whole_splits(source, options);
  VerifyOptions quiet = checks;
  quiet.source.observer.warn = Observer().warn;
  const auto verified = options.verifies ? std::optional(verify_source(source, quiet)) : std::nullopt;

  Html body = overview(summary, verified);
  if (verified) body += findings_section(*verified, checks.deep);
  for (const auto& [name, split] : summary["splits"].items()) {
    quiet.source.split = name;
    body +=
        split_section(name, split) + samples_section(Dataset(source, quiet.source), options.samples, split);
  }
  return {.html = Html::page("dataset", source, body),
          .faults = verified ? std::optional(verified->faults()) : std::nullopt};
}

}  // namespace shardwave
