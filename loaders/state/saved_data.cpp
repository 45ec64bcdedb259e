#include "shardwave/loaders/state/saved_data.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <string>

#include "shardwave/dataio/content.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/index/sweep.h"
#include "shardwave/dataio/io/file.h"
#include "shardwave/dataio/table/description.h"
#include "shardwave/loaders/state/members.h"

namespace shardwave::saved_state {
namespace {

Json data_of(const OpenSource& source, const LoaderSettings& settings) {
  Json data = outline_of(source, settings);
  if (settings.node.count == 1) data["content"] = to_hex(source.content());
  return data;
}

/// As `state` would have it. Before version 4, identities covered what scanning the files found.
Json data_like(const Json& state, const OpenSource& source, const LoaderSettings& settings) {
  if (count_in(state, "version") >= 4) {
    const auto has_checksum = [](const Json& saved) { return saved.contains("content"); };
    return std::ranges::any_of(list_in(state, "sources"), has_checksum) ? data_of(source, settings)
                                                                        : outline_of(source, settings);
  }
  Json data = outline_of(source, settings);
  if (settings.node.count > 1) return data;
  std::uint64_t identity = 0;
  std::uint64_t content = 0;
  for (const UsedColumn& column : source.columns) {
    data["columns"][column.name] = to_hex(column.stored->identity());
    identity += checksum(column.name, column.stored->identity());
    if (!is_of_first_release(state))
      content += checksum(column.name, content_of(source.dataset, column.name, settings.options.observer));
  }
  data["identity"] = to_hex(identity);
  if (!is_of_first_release(state)) data["content"] = to_hex(content);
  return data;
}

/// Older states, and those over staged shares, have no checksum of the content.
bool has_same_bytes(const Json& saved, const Json& own) {
  return !saved.contains("content") || !own.contains("content") || saved["content"] == own["content"];
}

bool is_same_source(const Json& saved, const Json& own) {
  return member(saved, "identity") == own["identity"] && member(saved, "kept") == own["kept"] &&
         has_same_bytes(saved, own);
}

bool has_same_order(const Json& saved, const Json& own) {
  return member(saved, "rows") == own["rows"] && member(saved, "kept") == own["kept"];
}

std::string difference(const Json& saved, const Json& own) {
  const bool has_same_data = saved["identity"] == own["identity"];
  if (has_same_data && !has_same_bytes(saved, own))
    return "other data (the files have the same names and sizes, but other bytes)";
  const char* count = has_same_data ? "kept_rows" : "rows";
  std::string details =
      fmt::format("{} rows then, {} now", to_text(member(saved, count)), to_text(own[count]));
  const Json columns = saved.value("columns", Json());
  for (const auto& [name, identity] : own["columns"].items()) {
    if (saved[count] == own[count] && columns.contains(name) && columns[name] != identity)
      details += fmt::format(", but '{}' has other files, sizes, rates or metas", name);
  }
  if (saved.contains("url") && saved["url"] != own.value("url", Json()))
    details += fmt::format("; it read {}", to_text(saved["url"]));
  return fmt::format("other {} ({})", has_same_data ? "filters" : "data", details);
}

/// An append looks as if it had replaced the data.
std::string name_with_earlier_versions(const Dataset& dataset) {
  const std::filesystem::path first = std::filesystem::path(dataset.source()) / earlier_description_name(1);
  if (!local_stamp_of(first)) return dataset.source();
  return fmt::format("{}, whose versions from before each append open as {} and so on", dataset.source(),
                     first.native());
}

/// Exclusions go by number, so they last only if the new version has the same rows there.
void review_exclusions(ExcludedRows& excluded, const Dataset& dataset, const Observer& observer) {
  std::uint64_t hash = 0;
  for (const auto& [row, step] : excluded.from_step)
    hash += row < dataset.rows() ? metas_hash_of(dataset, row) : 0;
  if (hash == excluded.metas_hash) return;
  observer.warn(fmt::format("{}: its rows have other numbers now, so the {} that were excluded no longer are",
                            dataset.source(), excluded.from_step.size()));
  excluded = {};
}

/// Buckets and `by_duration` order rows by their lengths, some of which 0.1.0 read wrongly.
bool differs_only_in_lengths(const Json& state, const Json& saved, const Json& own,
                             const LoaderSettings& settings) {
  return is_of_first_release(state) && (settings.has_buckets() || settings.options.by_duration) &&
         saved["identity"] != own["identity"] && member(saved, "rows") == own["rows"] &&
         member(saved, "kept_rows") == own["kept_rows"];
}

/// Lets the last bucket hold the longest row. False if its batches would then pass the budget.
bool widen_last_bucket(std::vector<Bucket>& buckets, const LoaderSettings& settings) {
  if (!settings.has_buckets()) return true;
  Bucket& last = buckets.back();
  last.longest = std::max(last.longest, fresh_choices(settings).buckets.back().longest);
  const BucketRules rules = bucket_rules(settings.options);
  return rules.padded_seconds(last.longest) * static_cast<double>(last.size) <= rules.budget_s * (1 + 1e-7);
}

/// Whether the state's buckets and epochs can go on with the lengths that the rows have now.
bool adapt_to_lengths(RestoredState& restored, std::int64_t steps_per_epoch, const LoaderSettings& settings) {
  OrderChoices choices = restored.choices;
  if (!widen_last_bucket(choices.buckets, settings)) return false;
  const Sampler sampler(settings, choices, restored.changes);
  for (std::size_t bucket = 0; bucket < choices.buckets.size(); ++bucket) {
    std::uint64_t rows = 0;
    for (std::size_t source = 0; source < settings.sources.size(); ++source)
      rows += sampler.rows_of(source, bucket).size();
    if (rows == 0) return false;
  }
  if (sampler.schedule().steps_per_epoch() != steps_per_epoch) return false;
  restored.choices = std::move(choices);
  return true;
}

}  // namespace

Json outline_of(const OpenSource& source, const LoaderSettings& settings) {
  const std::uint64_t rows = settings.node.count > 1
                                 ? source.dataset.share().value_or(NodeShare{}).fewest_rows
                                 : source.dataset.rows();
  // These only serve to say what differs. A staged share's are not the same on all nodes.
  Json columns = Json::object();
  for (const UsedColumn& column : source.columns) {
    if (settings.node.count == 1) columns[column.name] = to_hex(column.stored->listed_identity());
  }
  Json outline{{"rows", rows},
               {"identity", to_hex(source.identity)},
               {"columns", columns},
               {"kept_rows", settings.node.count > 1 ? rows : source.kept.rows().size()},
               {"kept", to_hex(source.kept.hash())}};
  if (!source.url.empty()) outline["url"] = source.url;
  return outline;
}

Json data_to_save(const OpenSource& source, const LoaderSettings& settings) {
  try {
    return data_of(source, settings);
  } catch (const IoError& failure) {
    note_if_changed(source.dataset.watch().get(), failure.place().file);
    settings.options.observer.warn(
        printable(fmt::format("{}: {}, so this state has no checksum of the data's bytes",
                              failure.place().file, failure.finding())));
    return outline_of(source, settings);
  }
}

void check_old_reading(const Json& state, const LoaderSettings& settings) {
  const Json& saved = list_in(state, "sources");
  if (!is_of_first_release(state) || saved.size() != settings.sources.size()) return;
  for (std::size_t i = 0; i < saved.size(); ++i) {
    const Dataset& dataset = settings.sources[i].dataset;
    const Json own = data_like(state, settings.sources[i], settings);
    // Conditions on lists, and values in quotes, kept other rows.
    const bool may_filter_otherwise = saved[i].value("identity", Json()) == own["identity"] &&
                                      !dataset.has_old_reading() && settings.sources[i].kept.has_conditions();
    const std::string remedy =
        may_filter_otherwise ? option("old_reading", "true") : dataset.old_rows_option();
    if (remedy.empty() || is_same_source(saved[i], own)) continue;
    throw UsageError(
        {.file = kName},
        fmt::format("was saved by shardwave 0.1.0, which read {} from {}", difference(saved[i], own),
                    dataset.source()),
        fmt::format(
            "for the rows that it had, open the source with {}; or load it with {} to go on with these",
            remedy, option("new_data")));
  }
}

std::string difference_from(const Json& saved, const OpenSource& source, const LoaderSettings& settings) {
  const Json own = saved.contains("content") ? data_of(source, settings) : outline_of(source, settings);
  return is_same_source(saved, own) ? "" : difference(saved, own);
}

std::vector<std::size_t> changed_sources(const Json& state, const LoaderSettings& settings, bool may_change) {
  const Json& saved = list_in(state, "sources");
  if (saved.size() != settings.sources.size()) {
    throw UsageError({.file = kName},
                     fmt::format("was saved with {} sources, not {}", saved.size(), settings.sources.size()),
                     "name the same ones; a weight may be 0");
  }
  std::vector<std::size_t> changed;
  for (std::size_t i = 0; i < saved.size(); ++i) {
    const Json own = data_like(state, settings.sources[i], settings);
    if (is_same_source(saved[i], own)) continue;
    changed.push_back(i);
    if (may_change) continue;
    throw UsageError(
        {.file = kName},
        fmt::format("was saved with {} than {}", difference(saved[i], own),
                    name_with_earlier_versions(settings.sources[i].dataset)),
        fmt::format("go back to those, or load it with {} to go on with these{}", option("new_data"),
                    has_same_order(saved[i], own) ? " in the same order" : ""));
  }
  return changed;
}

void take_new_data(RestoredState& restored, const std::vector<std::size_t>& changed, const Json& state,
                   const LoaderSettings& settings) {
  if (changed.empty()) return;
  const std::int64_t step = restored.position.step;
  const std::int64_t steps_per_epoch = count_in(state["order"], "steps_per_epoch", 1);
  std::vector<std::size_t> sources;
  for (const std::size_t source : changed) {
    review_exclusions(restored.changes.excluded[source], settings.sources[source].dataset,
                      settings.options.observer);
    const Json own = data_like(state, settings.sources[source], settings);
    const Json& saved = state["sources"][source];
    if (has_same_order(saved, own) || (differs_only_in_lengths(state, saved, own, settings) &&
                                       adapt_to_lengths(restored, steps_per_epoch, settings))) {
      restored.changes.revised.emplace(step, source);
    } else {
      restored.choices.blocking[source].clear();
      sources.push_back(source);
    }
  }
  if (sources.empty()) return;
  if (settings.has_buckets()) {
    // The buckets move, and with them the streams of all sources.
    restored.choices = fresh_choices(settings);
    sources.resize(settings.sources.size());
    std::iota(sources.begin(), sources.end(), 0);
  }
  const DataChange last = restored.changes.last_data_change();
  restored.changes.data.push_back(
      {step, last.epoch + ((step - last.step + steps_per_epoch - 1) / steps_per_epoch), sources});
}

}  // namespace shardwave::saved_state
