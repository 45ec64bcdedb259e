#include "shardwave/loaders/state/loader_state.h"

#include <fmt/core.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/labels/added_fields.h"
#include "shardwave/loaders/state/members.h"
#include "shardwave/loaders/state/own_changes.h"
#include "shardwave/loaders/state/saved_data.h"
#include "shardwave/loaders/state/saved_recipe.h"

namespace shardwave {
namespace {

using namespace saved_state;

constexpr int kVersion = 4;

/// The options that decide which samples a step has. Filters count by the rows that they keep.
OptionTable recorded_options(LoaderOptions& options) {
  OptionTable table = options_of(options);
  std::erase_if(table, [](const Option& row) { return row.effect == Effect::kNone; });
  return table;
}

/// Text is never cropped, so naming it changes no sample.
std::vector<std::string> without_texts(std::vector<std::string> names, const LoaderSettings& settings) {
  for (const std::string& field : settings.options.text_fields) std::erase(names, field);
  for (const UsedColumn& column : settings.sources[0].columns) {
    if (column.text != nullptr) std::erase(names, column.name);
  }
  return names;
}

/// Those that differ from their defaults, so that a later release can add more.
Json settings_of(const LoaderSettings& settings, const AudioTarget& audio) {
  LoaderOptions options = settings.options;
  options.sample_rate = audio.sample_rate;
  options.channels = audio.channels;
  // `frames` counts in the first column.
  if (!options.frames) std::ranges::sort(options.columns);
  options.whole_columns = without_texts(options.whole_columns, settings);
  std::ranges::sort(options.whole_columns);
  return to_json(changed_options(recorded_options(options), default_loader_options()));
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
  for (const WeightHistory::EntryPtr& entry : changes.weights.from(0))
    list.push_back({{"step", entry->step}, {"weights", entry->weights}});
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
    if (!default_loader_options().contains(key))
      throw DataError({.file = kName},
                      fmt::format("has a setting '{}' that this shardwave does not know", key),
                      "upgrade shardwave");
  }
  std::vector<std::string> findings;
  std::vector<std::string> remedies;
  LoaderOptions any;
  for (const Option& row : recorded_options(any)) {
    const std::string& key = row.id;
    const Json then = saved.value(key, default_loader_options()[key]);
    const Json now = own.value(key, default_loader_options()[key]);
    if (then == now || (may_change_columns && key.ends_with("columns"))) continue;
    findings.push_back(fmt::format("{} {}, not {}", option(key), to_text(then), to_text(now)));
    remedies.push_back(then.is_null()
                           ? "no " + option(key)
                           : option(key, then.is_string() ? then.get<std::string>() : to_text(then)));
  }
  if (findings.empty()) return;
  throw UsageError({.file = kName}, fmt::format("was saved with {}", fmt::join(findings, ", and ")),
                   fmt::format("pass {}", fmt::join(remedies, ", ")));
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

Weights weights_in(const Json& change, std::size_t sources) {
  if (sources > 1 && list_in(change, "weights").empty()) return {};
  Weights weights;
  for (const Json& weight : list_in(change, "weights", sources))
    weights.push_back(count_of(weight, "weights", 0, 1 << 30));
  if (std::ranges::count(weights, 0) == std::ssize(weights)) throw_damaged("weights");
  return weights;
}

Changes changes_in(const Json& state, std::size_t sources) {
  const auto last_source = static_cast<std::int64_t>(sources) - 1;
  Changes changes{.excluded = std::vector<ExcludedRows>(sources)};
  for (const Json& change : list_in(state, "changes")) {
    const std::int64_t step = count_in(change, "step");
    if (change.contains("weights")) {
      changes.weights.set(step, weights_in(change, sources));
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
  if (changes.weights.from(0).size() == changes.weights.from(1).size()) throw_damaged("weights");
  return changes;
}

/// Version 2 recorded texts among its whole_columns.
Json saved_settings_in(const Json& state, const LoaderSettings& settings) {
  Json saved = member(state, "settings");
  const Json whole = saved.value("whole_columns", Json());
  if (whole.is_array() && std::ranges::all_of(whole, &Json::is_string))
    saved["whole_columns"] = without_texts(whole, settings);
  return saved;
}

void take_given_weights(RestoredState& restored, const Json& state, const LoaderSettings& settings,
                        bool may_change) {
  // Weights that were given before have had their turn, and later changes stand, even those of step 0.
  const Json& given = member(state, "given_weights");
  if (given == Json(settings.weights)) return;
  // 0.1.0 took sources without weights to have equal ones.
  const bool had_none = is_of_first_release(state) && given == Json(Weights(settings.sources.size(), 1));
  if (had_none && settings.weights.empty() && !may_change) return;
  take_weights(restored, settings.weights, may_change);
}

}  // namespace

std::uint64_t metas_hash_of(const Dataset& dataset, std::uint64_t row) {
  return checksum(to_text(without_added_fields(dataset.metas()).row(row)), row);
}

void exclude_row(ExcludedRows& excluded, const Dataset& dataset, std::uint64_t row, std::int64_t from_step) {
  const auto [entry, is_new] = excluded.from_step.emplace(row, from_step);
  entry->second = std::min(entry->second, from_step);
  if (is_new) excluded.metas_hash += metas_hash_of(dataset, row);
}

std::uint64_t job_identity(const LoaderSettings& settings, const AudioTarget& audio) {
  Json job{settings_of(settings, audio), settings.weights};
  for (const OpenSource& source : settings.sources) job.push_back(outline_of(source, settings));
  return checksum(to_text(job));
}

Json settings_in(const Json& saved) { return in_newest_version(saved)["settings"]; }

Weights first_weights_in(const Json& saved) {
  const Json state = in_newest_version(saved);
  return changes_in(state, list_in(state, "sources").size()).weights_at(0);
}

Json to_state(const LoaderPosition& position, const LoaderSettings& settings, const AudioTarget& audio,
              const Sampler& sampler, bool with_checksums) {
  Json sources;
  for (const OpenSource& source : settings.sources)
    sources.push_back(with_checksums ? data_to_save(source, settings) : outline_of(source, settings));
  Json state{{"format", kLoaderStateFormat},
             {"version", kVersion},
             {"step", position.step},
             {"at_epoch_end", position.at_epoch_end},
             {"sources", sources},
             {"given_weights", settings.weights},
             {"settings", settings_of(settings, audio)},
             {"order", json_of(sampler.choices(), sampler.schedule().steps_per_epoch())},
             {"changes", json_of(sampler.changes())}};
  add_recipe(state, settings, with_checksums);
  return state;
}

RestoredState from_state(const Json& saved, const LoaderSettings& settings, const AudioTarget& audio,
                         const ResumeOptions& resume) {
  const Json state = in_newest_version(saved);
  const Json& order = member(state, "order");
  if (count_in(order, "version", 1) > kOrderVersion)
    throw DataError({.file = kName}, "uses a newer order than this shardwave knows", "upgrade shardwave");
  if (!resume.new_data) check_old_reading(state, settings);
  // Other columns make other data too, but the setting is the better thing to name.
  check_settings(saved_settings_in(state, settings), settings_of(settings, audio), resume.new_data);
  const std::vector<std::size_t> changed = changed_sources(state, settings, resume.new_data);
  check_recipe(state, settings, resume);
  RestoredState restored{.position = {count_in(state, "step"), member(state, "at_epoch_end") == true},
                         .choices = choices_in(order, settings),
                         .changes = changes_in(state, settings.sources.size())};
  take_new_data(restored, changed, state, settings);
  take_given_weights(restored, state, settings, resume.new_weights);
  return restored;
}

}  // namespace shardwave
