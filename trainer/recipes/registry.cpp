#include <fmt/core.h>

#include <array>

#include "shardwave/dataio/core/text.h"
#include "shardwave/trainer/config/settings.h"
#include "shardwave/trainer/recipes/codec/codec_config.h"
#include "shardwave/trainer/recipes/recipe_config.h"

namespace shardwave {
namespace {

struct Registered {
  const char* name;
  std::shared_ptr<const RecipeConfig> (*read)(Settings&);
};

constexpr std::array kRecipes{
    Registered{.name = "codec", .read = read_codec_config},
};

}  // namespace

std::shared_ptr<const RecipeConfig> read_recipe(Settings& settings) {
  const std::optional<std::string> name = settings.optional_text("recipe");
  settings.require("recipe", kRecipes.front().name);
  std::vector<std::string> names;
  for (const Registered& recipe : kRecipes) {
    if (name == recipe.name) return recipe.read(settings);
    names.emplace_back(recipe.name);
  }
  if (name)
    settings.check(false, "recipe", fmt::format("'{}' is not supported", excerpt(*name)),
                   suggest(*name, names));
  // With no recipe to go by, only a key that none of them has is unknown.
  for (const Registered& recipe : kRecipes) recipe.read(settings);
  return nullptr;
}

}  // namespace shardwave
