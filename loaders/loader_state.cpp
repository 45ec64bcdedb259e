#include "shardwave/loaders/loader_state.h"

#include <fmt/core.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "shardwave/dataio/core/json.h"

namespace shardwave {
namespace {

constexpr int kVersion = 2;
constexpr const char* kName = "loader state";

/// The options that decide which samples a step has. Filters count by the rows that they keep.
constexpr auto kSettings = std::to_array<const char*>({"global_batch_size",
                                                       "global_batch_seconds",
                                                       "batch_multiple",
                                                       "bucket_padding",
                                                       "seed",
                                                       "crops_per_row",
                                                       "columns",
                                                       "whole_columns",
                                                       "sample_rate",
                                                       "seconds",
                                                       "frames",
                                                       "channels",
                                                       "resampler",
                                                       "shuffle",
                                                       "replacement",
                                                       "by_duration",
                                                       "evaluate",
                                                       "epoch_steps",
                                                       "speeds",
                                                       "silence_db",
                                                       "peak_db",
                                                       "loudness_lufs",
                                                       "gain_db",
                                                       "polarity_probability",
                                                       "channel_swap_probability"});

const Json& default_options() {
  static const Json defaults = to_json(LoaderOptions());
  return defaults;
}

[[noreturn]] void throw_damaged(std::string_view key) {
  throw DataError({.file = kName}, fmt::format("'{}' is missing or out of range", key),
                  "pass what state_dict() returned, unchanged");
}

const Json& member(const Json& object, const std::string& key) {
  if (!object.contains(key)) throw_damaged(key);
  return object[key];
}

const Json& list_in(const Json& object, const char* key, std::optional<std::size_t> size = {}) {
  const Json& list = member(object, key);
  if (!list.is_array() || list.size() != size.value_or(list.size())) throw_damaged(key);
  return list;
}

std::int64_t count_of(const Json& value, const char* key, std::int64_t least, std::int64_t most) {
  if (!value.is_number_integer() || value.get<std::int64_t>() < least || value.get<std::int64_t>() > most)
    throw_damaged(key);
  return value;
}

std::int64_t count_in(const Json& object, const char* key, std::int64_t least = 0,
                      std::int64_t most = kLastStep) {
  return count_of(member(object, key), key, least, most);
}

/// Those that differ from their defaults, so that a later release can add more.
Json settings_of(const LoaderSettings& settings, const AudioTarget& audio) {
  LoaderOptions options = settings.options;
  options.sample_rate = audio.sample_rate;
  options.channels = audio.channels;
  // `frames` counts in the first column.
  if (!options.frames) std::ranges::sort(options.columns);
  std::ranges::sort(options.whole_columns);
  const Json all = to_json(options);
  Json chosen = Json::object();
  for (const char* key : kSettings) {
    if (all[key] != default_options()[key]) chosen[key] = all[key];
  }
  return chosen;
}

Json data_of(const OpenSource& source, const LoaderSettings& settings) {
  const std::uint64_t rows = settings.node.count > 1
                                 ? source.dataset.share().value_or(NodeShare{}).fewest_rows
                                 : source.dataset.rows();
  // These only serve to say what differs. A staged share's are not the same on all nodes.
  Json columns = Json::object();
  for (const UsedColumn& column : source.columns) {
    if (settings.node.count == 1) columns[column.name] = to_hex(column.stored->identity());
  }
  return {{"rows", rows},
          {"identity", to_hex(source.identity)},
          {"columns", columns},
          {"kept_rows", settings.node.count > 1 ? rows : source.kept.rows().size()},
          {"kept", to_hex(source.kept.hash())}};
}

Json json_of(const OrderChoices& choices, std::int64_t steps_per_epoch) {
  Json order{{"version", kOrderVersion}, {"steps_per_epoch", steps_per_epoch}};
  for (std::size_t i = 0; i < choices.buckets.size(); ++i) {
    Json bucket{{"longest_ticks", choices.buckets[i].longest}, {"size", choices.buckets[i].size}};
    for (const auto& source : choices.blocking) {
      bucket["block_rows"].push_back(source[i].block_rows);
      bucket["window_blocks"].push_back(source[i].window_blocks);
    }
    order["buckets"].push_back(bucket);
  }
  return order;
}

Json json_of(const Changes& changes) {
  Json list = Json::array();
  for (const auto& [step, weights] : changes.weights) list.push_back({{"step", step}, {"weights", weights}});
  for (const auto& [first, end] : changes.skipped) list.push_back({{"step", first}, {"skip_to", end}});
  for (const auto& [step, source] : changes.revised) list.push_back({{"step", step}, {"revised", source}});
  for (const DataChange& change : changes.data)
    list.push_back({{"step", change.step}, {"new_data", change.sources}, {"epoch", change.epoch}});
  for (std::size_t source = 0; source < changes.excluded.size(); ++source) {
    std::map<std::int64_t, std::vector<std::uint64_t>> by_step;
    for (const auto& [row, step] : changes.excluded[source].from_step) by_step[step].push_back(row);
    for (const auto& [step, rows] : by_step) {
      list.push_back({{"step", step},
                      {"source", source},
                      {"exclude", rows},
                      {"metas", to_hex(changes.excluded[source].metas_hash)}});
    }
  }
  return list;
}

/// Version 1 knew one source, one batch size and no changes.
Json from_version_1(Json state) {
  const Json data = member(state, "data");
  const Json order = member(state, "order");
  const Json& settings = member(state, "settings");
  const std::int64_t rows = count_in(data, "rows");
  const std::int64_t size = count_in(settings, "global_batch_size", 1);
  const std::int64_t steps =
      std::max<std::int64_t>(1, rows / size) * count_in(settings, "crops_per_row", 1, 1 << 16);
  const Json bucket{{"longest_ticks", 0},
                    {"size", size},
                    {"block_rows", Json::array({member(order, "block_rows")})},
                    {"window_blocks", Json::array({member(order, "window_blocks")})}};
  state["sources"] = Json::array(
      {{{"rows", rows}, {"identity", member(data, "identity")}, {"kept_rows", rows}, {"kept", to_hex(0)}}});
  state["order"] = {
      {"version", member(order, "version")}, {"steps_per_epoch", steps}, {"buckets", Json::array({bucket})}};
  state["given_weights"] = Json::array({1});
  state["changes"] = Json::array({{{"step", 0}, {"weights", Json::array({1})}}});
  return state;
}

Json in_newest_version(const Json& saved) {
  check_format(saved, kLoaderStateFormat, kVersion, kName);
  if (!member(saved, "settings").is_object()) throw_damaged("settings");
  return saved["version"] == 1 ? from_version_1(saved) : saved;
}

void check_settings(const Json& saved, const Json& own, bool may_change_columns) {
  for (const auto& [key, value] : saved.items()) {
    if (!default_options().contains(key))
      throw DataError({.file = kName},
                      fmt::format("has a setting '{}' that this shardwave does not know", key),
                      "upgrade shardwave");
  }
  std::vector<std::string> findings;
  std::vector<std::string> remedies;
  for (const char* key : kSettings) {
    const Json then = saved.value(key, default_options()[key]);
    const Json now = own.value(key, default_options()[key]);
    if (then == now || (may_change_columns && std::string_view(key).ends_with("columns"))) continue;
    findings.push_back(fmt::format("{} {}, not {}", key, to_text(then), to_text(now)));
    remedies.push_back(then.is_null() ? fmt::format("no {}", key) : fmt::format("{}={}", key, to_text(then)));
  }
  if (findings.empty()) return;
  throw UsageError({.file = kName}, fmt::format("was saved with {}", fmt::join(findings, ", and ")),
                   fmt::format("pass {}", fmt::join(remedies, ", ")));
}

std::string difference(const Json& saved, const Json& own) {
  const bool has_same_data = saved["identity"] == own["identity"];
  const char* count = has_same_data ? "kept_rows" : "rows";
  std::string details =
      fmt::format("{} rows then, {} now", to_text(member(saved, count)), to_text(own[count]));
  const Json columns = saved.value("columns", Json());
  for (const auto& [name, identity] : own["columns"].items()) {
    if (saved[count] == own[count] && columns.contains(name) && columns[name] != identity)
      details += fmt::format(", but '{}' has other files, sizes, rates or metas", name);
  }
  return fmt::format("other {} ({})", has_same_data ? "filters" : "data", details);
}

/// The sources whose rows are not those of the state.
std::vector<std::size_t> changed_sources(const Json& state, const LoaderSettings& settings, bool may_change) {
  const Json& saved = list_in(state, "sources");
  if (saved.size() != settings.sources.size()) {
    throw UsageError({.file = kName},
                     fmt::format("was saved with {} sources, not {}", saved.size(), settings.sources.size()),
                     "name the same ones; a weight may be 0");
  }
  std::vector<std::size_t> changed;
  for (std::size_t i = 0; i < saved.size(); ++i) {
    const Json own = data_of(settings.sources[i], settings);
    if (member(saved[i], "identity") == own["identity"] && member(saved[i], "kept") == own["kept"]) continue;
    changed.push_back(i);
    if (may_change) continue;
    throw UsageError({.file = kName},
                     fmt::format("was saved with {} than {}", difference(saved[i], own),
                                 settings.sources[i].dataset.source()),
                     "go back to those, or load it with new_data to go on with these");
  }
  return changed;
}

OrderChoices choices_in(const Json& order, const LoaderSettings& settings) {
  const std::size_t sources = settings.sources.size();
  OrderChoices choices{.blocking = std::vector<std::vector<OrderChoices::Blocking>>(sources)};
  const std::optional<std::int64_t> size = settings.options.global_batch_size;
  for (const Json& bucket : list_in(order, "buckets", size ? std::optional<std::size_t>(1) : std::nullopt)) {
    const auto least =
        static_cast<std::int64_t>(choices.buckets.empty() ? 0 : choices.buckets.back().longest + 1);
    choices.buckets.push_back({static_cast<Ticks>(count_in(bucket, "longest_ticks", least)),
                               count_in(bucket, "size", size.value_or(1), size.value_or(1 << 30))});
    for (std::size_t i = 0; i < sources; ++i) {
      const auto own = [&](const char* key) {
        return static_cast<std::uint64_t>(count_of(list_in(bucket, key, sources)[i], key, 1, 1 << 30));
      };
      choices.blocking[i].push_back({own("block_rows"), own("window_blocks")});
    }
  }
  if (choices.buckets.empty()) throw_damaged("buckets");
  return choices;
}

void add_exclusions(ExcludedRows& excluded, const Json& change, std::int64_t step) {
  for (const Json& row : list_in(change, "exclude"))
    excluded.from_step[count_of(row, "exclude", 0, kLastStep)] = step;
  const std::string hex = to_text(member(change, "metas"));
  if (std::from_chars(hex.data() + 1, hex.data() + hex.size(), excluded.metas_hash, 16).ec != std::errc())
    throw_damaged("metas");
}

Changes changes_in(const Json& state, std::size_t sources) {
  const auto last_source = static_cast<std::int64_t>(sources) - 1;
  Changes changes{.excluded = std::vector<ExcludedRows>(sources)};
  for (const Json& change : list_in(state, "changes")) {
    const std::int64_t step = count_in(change, "step");
    if (change.contains("weights")) {
      Weights weights;
      for (const Json& weight : list_in(change, "weights", sources))
        weights.push_back(count_of(weight, "weights", 0, 1 << 30));
      if (std::ranges::count(weights, 0) == std::ssize(weights)) throw_damaged("weights");
      changes.weights[step] = weights;
    } else if (change.contains("skip_to")) {
      changes.skip(step, count_in(change, "skip_to", step + 1));
    } else if (change.contains("revised")) {
      changes.revised.emplace(step, count_in(change, "revised", 0, last_source));
    } else if (change.contains("new_data")) {
      if (step < changes.last_data_change().step || step > count_in(state, "step")) throw_damaged("new_data");
      DataChange& data = changes.data.emplace_back(DataChange{step, count_in(change, "epoch")});
      for (const Json& source : list_in(change, "new_data"))
        data.sources.push_back(count_of(source, "new_data", 0, last_source));
    } else {
      add_exclusions(changes.excluded[count_in(change, "source", 0, last_source)], change, step);
    }
  }
  if (!changes.weights.contains(0)) throw_damaged("weights");
  return changes;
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

void take_new_data(RestoredState& restored, const std::vector<std::size_t>& changed, const Json& state,
                   const LoaderSettings& settings) {
  const std::int64_t step = restored.position.step;
  std::vector<std::size_t> sources;
  for (const std::size_t source : changed) {
    review_exclusions(restored.changes.excluded[source], settings.sources[source].dataset,
                      settings.options.observer);
    const Json own = data_of(settings.sources[source], settings);
    const Json& saved = state["sources"][source];
    if (member(saved, "rows") == own["rows"] && member(saved, "kept") == own["kept"]) {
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
    sources.clear();
    while (sources.size() < settings.sources.size()) sources.push_back(sources.size());
  }
  const DataChange last = restored.changes.last_data_change();
  const std::int64_t steps_per_epoch = count_in(state["order"], "steps_per_epoch", 1);
  restored.changes.data.push_back(
      {step, last.epoch + ((step - last.step + steps_per_epoch - 1) / steps_per_epoch), sources});
}

void take_weights(RestoredState& restored, const Weights& own, bool may_change) {
  Changes& changes = restored.changes;
  const Weights then = changes.weights_at(restored.position.step);
  if (may_change) {
    if (then != own) changes.weights[restored.position.step] = own;
  } else if (std::ranges::none_of(changes.weights,
                                  [&](const auto& change) { return change.second == own; })) {
    throw UsageError(
        {.file = kName},
        fmt::format("was saved with weights of {}, not {}", fmt::join(then, ":"), fmt::join(own, ":")),
        "pass those, or load it with new_weights to go on with these");
  }
}

}  // namespace

std::uint64_t metas_hash_of(const Dataset& dataset, std::uint64_t row) {
  return checksum(to_text(dataset.metas().row(row)), row);
}

Json settings_in(const Json& saved) { return in_newest_version(saved)["settings"]; }

Weights first_weights_in(const Json& saved) {
  const Json state = in_newest_version(saved);
  return changes_in(state, list_in(state, "sources").size()).weights_at(0);
}

Json to_state(const LoaderPosition& position, const LoaderSettings& settings, const AudioTarget& audio,
              const Sampler& sampler) {
  Json sources;
  for (const OpenSource& source : settings.sources) sources.push_back(data_of(source, settings));
  return {{"format", kLoaderStateFormat},
          {"version", kVersion},
          {"step", position.step},
          {"at_epoch_end", position.at_epoch_end},
          {"sources", sources},
          {"given_weights", settings.weights},
          {"settings", settings_of(settings, audio)},
          {"order", json_of(sampler.choices(), sampler.schedule().steps_per_epoch())},
          {"changes", json_of(sampler.changes())}};
}

RestoredState from_state(const Json& saved, const LoaderSettings& settings, const AudioTarget& audio,
                         const ResumeOptions& resume) {
  const Json state = in_newest_version(saved);
  const Json& order = member(state, "order");
  if (count_in(order, "version", 1) > kOrderVersion)
    throw DataError({.file = kName}, "uses a newer order than this shardwave knows", "upgrade shardwave");
  // Other columns make other data too, but the setting is the better thing to name.
  check_settings(member(state, "settings"), settings_of(settings, audio), resume.new_data);
  const std::vector<std::size_t> changed = changed_sources(state, settings, resume.new_data);
  RestoredState restored{.position = {count_in(state, "step"), member(state, "at_epoch_end") == true},
                         .choices = choices_in(order, settings),
                         .changes = changes_in(state, settings.sources.size())};
  take_new_data(restored, changed, state, settings);
  // Weights that were given before have had their turn, and later changes stand.
  take_weights(restored, settings.weights,
               resume.new_weights && member(state, "given_weights") != Json(settings.weights));
  return restored;
}

}  // namespace shardwave
