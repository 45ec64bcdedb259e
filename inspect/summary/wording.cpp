#include "shardwave/inspect/summary/wording.h"

#include <fmt/core.h>

#include <algorithm>

#include "shardwave/dataio/core/human.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave {
namespace {

/// "8000" if all rows agree, else "8000 (5 rows), 16000 (2 rows)".
std::string values_of(const Json& rows_with) {
  std::string text;
  for (const auto& [value, rows] : rows_with.items()) {
    text += (text.empty() ? "" : ", ") + value;
    if (rows_with.size() > 1) text += fmt::format(" ({})", counted(rows, "row"));
  }
  return text;
}

template <class Say>
std::string percentiles_of(const Json& distribution, const Say& say) {
  const auto at = [&](const char* percent) {
    return say(distribution["percentiles"][percent].get<double>());
  };
  return fmt::format("p5 {}, median {}, p95 {}, p99 {}", at("5"), at("50"), at("95"), at("99"));
}

std::string range_of(const std::vector<double>& values) {
  const auto [least, most] = std::ranges::minmax(values);
  return least == most ? fmt::format("{:.4g}", least) : fmt::format("{:.4g} to {:.4g}", least, most);
}

void add_lengths(std::vector<Fact>& facts, const Json& column) {
  if (!column.contains("durations")) return;
  const Json& durations = column["durations"];
  const double shortest = column.value("shortest_s", durations["percentiles"]["0"].get<double>());
  const double longest = column.value("longest_s", durations["percentiles"]["100"].get<double>());
  const std::string sample = durations["is_sample"] == true
                                 ? fmt::format(" (in a sample of {})", counted(durations["count"], "row"))
                                 : "";
  if (shortest == longest) {
    const bool is_known = column["kind"] == "audio" || std::ranges::none_of(column["shape"], &Json::is_null);
    facts.push_back({"lengths", human_seconds(shortest) + " each" + (is_known ? "" : sample)});
    return;
  }
  facts.push_back({"lengths", fmt::format("{} to {}{}", human_seconds(shortest), human_seconds(longest),
                                          column["kind"] == "audio" ? "" : sample)});
  facts.push_back({"percentiles", percentiles_of(durations, human_seconds) + sample});
}

void add_levels(std::vector<Fact>& facts, const Json& levels) {
  const auto decibels = [](double level) { return fmt::format("{:.1f}", level); };
  if (const Json& loudness = levels["loudness_lufs"]; !loudness.is_null()) {
    const bool lacks_some = loudness["count"] != levels["rows"];
    facts.push_back({"loudness", percentiles_of(loudness, decibels) + " LUFS" +
                                     (lacks_some ? fmt::format(" (of the {} with 0.4 s of sound)",
                                                               counted(loudness["count"], "row"))
                                                 : "")});
  }
  if (!levels["peak_db"].is_null())
    facts.push_back({"peak", percentiles_of(levels["peak_db"], decibels) + " dBFS"});
  facts.push_back(
      {"clipping", levels["clipped_rows"] == 0
                       ? "none"
                       : fmt::format("{} at full scale, in {}", counted(levels["clipped_samples"], "sample"),
                                     counted(levels["clipped_rows"], "row"))});
  const std::string whole_rows =
      levels["silent_rows"] > 0 ? ", and all of " + counted(levels["silent_rows"], "row") : "";
  facts.push_back(
      {"silence", human_share(levels["silent_share"]) + " of the time is below -60 dBFS" + whole_rows});
}

void add_channels(std::vector<Fact>& facts, const Json& moments) {
  const std::vector<double> deviations = moments["std"];
  if (deviations.empty()) return;
  const std::string over = deviations.size() > 1 ? fmt::format(" over {} channels", deviations.size()) : "";
  facts.push_back({"values", range_of({moments["min"], moments["max"]})});
  facts.push_back({"mean", range_of(moments["mean"]) + over});
  facts.push_back({"deviation", range_of(deviations) + over});
  if (const auto constant = std::ranges::count(deviations, 0.0); constant > 0)
    facts.push_back({"constant", counted(static_cast<std::uint64_t>(constant), "channel")});
}

void add_tokens(std::vector<Fact>& facts, const Json& tokens) {
  const Json& codebooks = tokens["codebooks"];
  if (codebooks.empty()) return;
  facts.push_back(
      {"values", fmt::format("{:.0f} to {:.0f}", tokens["min"].get<double>(), tokens["max"].get<double>())});
  if (tokens["other_values"] > 0)
    facts.push_back({"no tokens", counted(tokens["other_values"], "value") + ", negative or too large"});
  for (std::size_t i = 0; i < codebooks.size(); ++i) {
    facts.push_back({codebooks.size() > 1 ? fmt::format("codebook {}", i) : "codebook",
                     fmt::format("{} used, perplexity {:.1f}", to_text(codebooks[i]["used"]),
                                 codebooks[i]["perplexity"].get<double>())});
  }
}

}  // namespace

std::string headline_of_column(const Json& column) {
  const std::string size = human_bytes(column["bytes"]);
  if (column["kind"] == "text") return column["bytes"] == 0 ? "text" : "text, " + size;
  const std::string length = column.contains("seconds") ? human_seconds(column["seconds"]) + ", " : "";
  if (column["kind"] == "audio") return column["codecs"].empty() ? "none that can be read" : length + size;
  const std::string type = column["dtype"].is_null() ? "mixed types" : column["dtype"].get<std::string>();
  const std::string rate =
      column.contains("rate") ? fmt::format(" at {:.6g} Hz", column["rate"].get<double>()) : "";
  return fmt::format("{} {}{}, {}{}", type, human_shape(column["shape"]), rate, length, size);
}

std::vector<Fact> facts_of_column(const Json& column) {
  std::vector<Fact> facts;
  if (column["kind"] == "audio" && !column["codecs"].empty()) {
    facts = {{"sample rates", values_of(column["sample_rates"])},
             {"channels", values_of(column["channels"])},
             {"codecs", values_of(column["codecs"])}};
  }
  if (column["unreadable_rows"] > 0)
    facts.push_back(
        {"unreadable", counted(column["unreadable_rows"], "row") + ", which `shardwave verify` lists"});
  if (const Json statistics = column.value("stats", Json());
      !statistics.is_null() && statistics["rows"] > 0) {
    facts.push_back({"measured", counted(statistics["rows"], "row")});
    if (statistics["kind"] == "levels") add_levels(facts, statistics);
    if (statistics["kind"] == "channels") add_channels(facts, statistics);
    if (statistics.contains("levels")) add_levels(facts, statistics["levels"]);
    if (statistics["kind"] == "tokens") add_tokens(facts, statistics);
  }
  add_lengths(facts, column);
  return facts;
}

std::string headline_of_split(const Json& split) {
  const std::string share = split.contains("share") ? fmt::format(" (the share of node {} of {})",
                                                                  to_text(split["share"]["node_rank"]),
                                                                  to_text(split["share"]["nodes"]))
                                                    : "";
  return counted(split["rows"], "row") + share +
         (split["seconds"] > 0 ? ", " + human_seconds(split["seconds"]) : "") +
         (split["bytes"] > 0 ? ", " + human_bytes(split["bytes"]) : "");
}

std::vector<Fact> facts_of_values(const Json& split) {
  constexpr std::size_t kWidth = 70;
  std::vector<Fact> facts;
  for (const auto& [field, values] : split["values"].items()) {
    const auto share_of = [rows = values["rows_counted"].get<double>()](const Json& count) {
      return human_share(count.get<double>() / rows);
    };
    std::string list;
    std::size_t shown = 0;
    for (const auto& [value, rows] : values["commonest"].items()) {
      if (list.size() > kWidth) break;
      list += fmt::format("{}{} {}", shown++ == 0 ? "" : ", ", excerpt(value), share_of(rows));
    }
    if (values["distinct"] > shown) list += ", and the rarest " + share_of(values["rarest_rows"]);
    const std::string scope = values["rows_counted"] < split["rows"]
                                  ? " in a sample of " + counted(values["rows_counted"], "row")
                                  : "";
    facts.push_back({field, fmt::format("{}{}: {}", counted(values["distinct"], "value"), scope, list)});
  }
  return facts;
}

std::string human_share(double share) {
  if (share <= 0 || share >= 1) return fmt::format("{:.0f}%", 100 * share);
  if (share < 0.001) return "under 0.1%";
  return share > 0.999 ? "over 99.9%" : fmt::format("{:.1f}%", 100 * share);
}

}  // namespace shardwave
