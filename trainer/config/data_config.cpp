
#include <fmt/format.h>

#include "shardwave/dataio/core/text.h"
#include "shardwave/trainer/config/limits.h"
#include "shardwave/trainer/config/train_config.h"

namespace shardwave {
namespace {

using Integer = std::int64_t;

/// One of these keys at most may be set. The user's choice overrules the others' defaults.
void choose_one(Settings& settings, const std::vector<std::string>& keys) {
  const auto one = std::ranges::find_if(keys, std::bind_front(&Settings::is_given, &settings));
  for (const std::string& other : keys) {
    if (one == keys.end() || other == *one) continue;
    settings.check(!settings.is_given(other), other, "cannot be combined with " + *one,
                   fmt::format("unset one of them, by adding {}= or {}= to the command", *one, other));
    settings.prefer({{other, ""}});
  }
}

void read_loader(Settings& settings, TrainConfig& config) {
  LoaderOptions& loader = config.loader;
  choose_one(settings, {"data.global_batch_size", "data.global_batch_seconds", "data.batch_size",
                        "data.batch_seconds"});
  choose_one(settings, {"data.seconds", "data.frames"});
  const auto refuse = [&](std::initializer_list<const char*> ids, const char* reason) {
    for (const std::string id : ids)
      settings.check(!settings.is_given("data." + id), "data." + id, reason, "leave it out");
    settings.tolerate("data.", ids);
  };
  refuse({"columns", "layout", "dtypes", "views"}, "is for the recipe to choose");
  refuse({"rank", "world_size"}, "is for the launcher to say");
  refuse({"evaluate", "endless"}, "follows from the command");
  settings.read(
      "data.", without(options_of(loader), {"split", "root", "exclude", "seed", "columns", "layout", "dtypes",
                                            "views", "rank", "world_size", "evaluate", "endless"}));
  loader.seconds = settings.optional_number<double>("data.seconds", kSeconds);
  if (!loader.global_batch_seconds && !loader.batch_seconds && !loader.batch_size) {
    config.global_batch_size = settings.number<Integer>("data.global_batch_size", 16, {1, kMaxBatch});
    loader.global_batch_size = config.global_batch_size;
  }
  loader.seed = config.seed;
  settings.read("data.", {option_in(options_of(loader), "seed")}, /*inherits=*/true);
}

OptionTable run_options_of(RunSource& source) {
  return {{source.val_split, "val_split", ""}, {source.exclude_rows, "exclude_rows", "", {.least = 0}}};
}

/// For its metrics: "speech" for data/speech/ or speech.jsonl, unless that name is taken.
std::string default_name(const RunSource& source, std::span<const RunSource> earlier) {
  const std::string file = valid_utf8((source.spec.path / "").parent_path().filename().native());
  const std::string name = file.substr(0, file.find('.'));
  const bool is_free = !name.empty() && std::ranges::count(earlier, name, &RunSource::name) == 0;
  return is_free ? name : fmt::format("{}{}", name, earlier.size());
}

void read_sources(Settings& settings, TrainConfig& config) {
  RunSource common;
  settings.check(!settings.is_list("data.source"), "data.source", "is a list",
                 "name several in data.sources");
  common.spec.path = settings.path("data.source");
  settings.read("data.", options_of(common.spec.open) + run_options_of(common));
  settings.tolerate("data.", {"sources"});
  for (std::size_t i = 0; i < settings.sections_in("data.sources").size(); ++i) {
    const std::string section = fmt::format("data.sources.{}.", i);
    RunSource source = common;
    settings.read(section,
                  options_of(source.spec) + run_options_of(source) + OptionTable{{source.name, "name", ""}},
                  /*inherits=*/true);
    settings.require(section + "source", "FOLDER");
    settings.check(std::ranges::count(config.sources, source.name, &RunSource::name) == 0, section + "name",
                   "is that of another source", "give each its own");
    if (source.name.empty()) source.name = default_name(source, config.sources);
    config.sources.push_back(std::move(source));
  }
  settings.check(config.sources.empty() || common.spec.path.empty(), "data.source",
                 "cannot be combined with data.sources",
                 "unset one of them, by adding data.source= or data.sources= to the command");
  settings.check(config.sources.size() < 2 || common.exclude_rows.empty(), "data.exclude_rows",
                 "does not say of which source", "give them to one, as in data.sources.0.exclude_rows");
  if (config.sources.empty()) {
    settings.require("data.source", "FOLDER");
    config.sources.push_back(std::move(common));
  }
  // In a config, 0 stands for all rows.
  for (RunSource& source : config.sources) {
    if (source.spec.open.max_samples == 0U) source.spec.open.max_samples.reset();
  }
}

}  // namespace

void read_data(Settings& settings, TrainConfig& config) {
  read_sources(settings, config);
  config.test_split = settings.optional_text("data.test_split");
  read_loader(settings, config);
  config.order_changes = {.exclude = settings.path("data.exclude"),
                          .skip_steps = settings.numbers<Integer>("data.skip_steps", {}, {}),
                          .new_data = settings.flag("data.new_data", false)};
  const std::vector<Integer>& skips = config.order_changes.skip_steps;
  settings.check(
      skips.size() % 2 == 0 && std::ranges::adjacent_find(skips, std::greater_equal()) == skips.end(),
      "data.skip_steps", "is no rising list of pairs",
      "give a first step and an end for each range, such as [1200, 1300]");
}

TrainConfig on_ranks(TrainConfig config, int world_size) {
  LoaderOptions& loader = config.loader;
  if (const auto rows = std::exchange(loader.batch_size, {}))
    loader.global_batch_size = config.global_batch_size = *rows * world_size;
  if (const auto seconds = std::exchange(loader.batch_seconds, {})) {
    loader.global_batch_seconds = *seconds * world_size;
    loader.batch_multiple = loader.batch_multiple.value_or(world_size);
  }
  for (const Option& row : options_of(loader)) {
    if (row.id.find("batch_") != std::string::npos) config.resolved["data." + row.id] = row.get();
  }
  return config;
}

Spelling as_keys_of(const TrainConfig& config) {
  // Where a recipe has keys for the folders of its rows' files, those take the place of the root.
  std::vector<std::string> folders;
  for (const auto& [key, value] : config.resolved.items()) {
    if (key.starts_with("data.") && key.ends_with("_dir") && key != "data.cache_dir" && !value.is_null())
      folders.push_back(key);
  }
  const bool is_mixture = config.sources.size() > 1;
  return [folders, is_mixture, keys = config.resolved](std::string_view id, std::string_view value) {
    if (id == "root" && !folders.empty()) return fmt::format("{}", fmt::join(folders, " or "));
    const bool is_of_one_source = is_mixture && keys.contains(fmt::format("data.sources.0.{}", id));
    const std::string key = fmt::format("data.{}{}", is_of_one_source ? "sources.N." : "", id);
    if (!is_of_one_source && !keys.contains(key)) return as_flag(id, value);
    return value.empty() ? key : fmt::format("{}{}{}", key, id == "files" ? '.' : '=', value);
  };
}

}  // namespace shardwave
