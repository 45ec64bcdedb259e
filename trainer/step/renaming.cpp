#include "shardwave/trainer/step/renaming.h"

#include <fmt/core.h>

#include <optional>

namespace shardwave {
namespace {

/// If `name` starts with the parts of the rule's first side. Each * stands for one part.
std::optional<std::string> renamed(std::string_view name, const Renaming& rule) {
  std::string result = rule.to;
  std::size_t filled = 0;
  for (const char letter : rule.from) {
    if (letter != '*' && !name.starts_with(letter)) return std::nullopt;
    const std::string_view part = name.substr(0, letter == '*' ? name.find('.') : 1);
    name.remove_prefix(part.size());
    if (const std::size_t star = result.find('*', filled); letter == '*' && star != std::string::npos) {
      result.replace(star, 1, part);
      filled = star + part.size();
    }
  }
  if (!name.empty() && !name.starts_with('.')) return std::nullopt;
  return result.empty() ? result : result + std::string(name);
}

void rename_all(NamedTensors& weights, const std::vector<Renaming>& rules) {
  NamedTensors ours;
  for (const auto& [name, tensor] : weights) {
    std::optional<std::string> found;
    for (auto rule = rules.begin(); !found && rule != rules.end(); ++rule) found = renamed(name, *rule);
    if (found == "" || ours.emplace(found.value_or(name), tensor).second) continue;
    throw UsageError({}, fmt::format("train.rename gives two tensors the name '{}'", found.value_or(name)),
                     "keep each * of a rule on both sides");
  }
  weights = std::move(ours);
}

}  // namespace

std::function<void(NamedTensors&)> adapter_for(const Recipe& recipe, const Phase& phase,
                                               const InitConfig& init) {
  return [&](NamedTensors& weights) {
    rename_all(weights, init.renamings);
    recipe.adapt(phase.name, weights);
  };
}

}  // namespace shardwave
