#include <fmt/core.h>

#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/dataset.h"
#include "shardwave/trainer/config/settings.h"
#include "shardwave/trainer/recipes/recipe_config.h"

namespace shardwave {

Dataset RecipeConfig::open(const std::string& source, const OpenOptions& options) const {
  return Dataset(source, options);
}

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

}  // namespace shardwave
