#include <fmt/core.h>

#include "shardwave/dataio/core/text.h"
#include "shardwave/trainer/config/train_config.h"
#include "shardwave/trainer/recipes/recipe_config.h"

namespace shardwave {

namespace {

/// The recipe's columns and fields, with those that the user adds.
void request_columns(TrainConfig& config) {
  LoaderOptions& loader = config.loader;
  const LoaderOptions given = loader;
  loader.columns = {"audio"};
  config.recipe->request(loader);
  for (const auto names :
       {&LoaderOptions::whole_columns, &LoaderOptions::text_fields, &LoaderOptions::number_fields}) {
    for (const std::string& name : given.*names) {
      if (std::ranges::count(loader.*names, name) == 0) (loader.*names).push_back(name);
    }
  }
}

/// Only a stored config has an `origin`.
TrainConfig read_all(const std::string& file, std::vector<ConfigEntry> entries,
                     const std::optional<std::filesystem::path>& origin = {}) {
  refuse_foreign_options(entries);
  Settings settings(file, std::move(entries), origin.value_or(""));
  if (origin) settings.distrust_file();
  settings.prefer({{"run.best_metric", "val/loss"}});
  const std::shared_ptr<const RecipeConfig> recipe = read_recipe(settings);
  TrainConfig config = read_train_config(settings);
  config.recipe = recipe;
  request_columns(config);
  std::ranges::copy(recipe->fixed_sections(), std::back_inserter(config.fixed_keys));
  return config;
}

/// Null for a file in our own layout.
Json translated(const std::string& path) {
  const Json document = read_config_document(path);
  if (document.contains("recipe")) return {};
  for (const RecipeKind& kind : recipe_kinds()) {
    Json keys = kind.translate != nullptr ? kind.translate(document, path) : Json();
    if (keys.is_null()) continue;
    keys["recipe"] = kind.name;
    return keys;
  }
  return {};
}

}  // namespace

std::shared_ptr<const RecipeConfig> read_recipe(Settings& settings) {
  const std::optional<std::string> name = settings.optional_text("recipe");
  settings.require("recipe", recipe_kinds().front().name);
  std::vector<std::string> names;
  for (const RecipeKind& kind : recipe_kinds()) {
    if (name == kind.name) return kind.read(settings);
    names.emplace_back(kind.name);
  }
  // With no recipe to go by, only a key that none of them has is unknown, and their other findings mean
  // nothing.
  if (name)
    settings.check(false, "recipe", fmt::format("'{}' is not supported", excerpt(*name)),
                   suggest(*name, names));
  settings.learn_keys([](Settings& probe) {
    for (const RecipeKind& kind : recipe_kinds()) kind.read(probe);
  });
  return nullptr;
}

TrainConfig load_train_config(const std::string& path, std::span<const std::string> overrides) {
  const Json keys = translated(path);
  return read_all(
      path, keys.is_null() ? read_config_entries(path, overrides) : config_entries_of(keys, path, overrides));
}

TrainConfig stored_train_config(const Json& resolved, const std::string& file,
                                const std::filesystem::path& origin, std::span<const std::string> overrides) {
  return read_all(file, config_entries_of(resolved, file, overrides), origin);
}

}  // namespace shardwave
