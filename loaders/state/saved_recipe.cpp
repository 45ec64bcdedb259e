#include "shardwave/loaders/state/saved_recipe.h"

#include <fmt/format.h>

#include <algorithm>

#include "shardwave/dataio/core/text.h"
#include "shardwave/loaders/state/members.h"
#include "shardwave/loaders/state/saved_data.h"

namespace shardwave::saved_state {
namespace {

Json labels_of(const LoaderSettings& settings) {
  Json labels = Json::object();
  for (const auto& [field, classes] : settings.classes)
    labels[fmt::format("the classes of '{}'", field)] = to_hex(checksum(to_text(classes.names)));
  if (settings.balance) labels["the labels that are balanced"] = to_hex(settings.balance->hash());
  return labels;
}

/// As text that is read again, and whatever the order of keys. A source counts by its rows, so it may move.
nlohmann::json comparable(Json transform) {
  if (is_built_in_transform(transform_name(transform)) && transform.is_object() &&
      transform.front().contains("source"))
    transform.front()["source"] = !transform.front()["source"].is_null();
  return nlohmann::json::parse(to_text(transform));
}

std::string names_of_transforms(const Json& list) {
  std::vector<std::string> names;
  std::ranges::transform(list, std::back_inserter(names), transform_name);
  return names.empty() ? "no transforms" : fmt::format("the transforms [{}]", fmt::join(names, ", "));
}

/// Empty if they are alike.
std::string difference_between(const Json& saved, const Json& own) {
  if (names_of_transforms(saved) != names_of_transforms(own))
    return fmt::format("{}, but the loader has {}", names_of_transforms(saved), names_of_transforms(own));
  for (std::size_t i = 0; i < own.size(); ++i) {
    const nlohmann::json then = comparable(saved[i]);
    const nlohmann::json now = comparable(own[i]);
    if (then == now) continue;
    const auto settings_of = [](const nlohmann::json& one) {
      return one.is_object() && !one.empty() && one.front().is_object() ? one.front()
                                                                        : nlohmann::json::object();
    };
    const nlohmann::json settings = settings_of(now);
    for (const auto& [key, value] : settings.items()) {
      if (const nlohmann::json earlier = settings_of(then).value(key, nlohmann::json()); earlier != value)
        return fmt::format("another {}, whose {} was {} and is now {}", transform_name(own[i]), key,
                           earlier.dump(), value.dump());
    }
    return fmt::format("the transform {}, not {}", to_text(saved[i]), to_text(own[i]));
  }
  return "";
}

void check_partner_sources(const Json& state, const LoaderSettings& settings) {
  if (settings.partner_sources.empty()) return;
  const Json& saved = list_in(state, "partner_sources", settings.partner_sources.size());
  for (std::size_t i = 0; i < saved.size(); ++i) {
    const OpenSource& source = settings.partner_sources[i];
    const std::string found = difference_from(saved[i], source, settings);
    if (found.empty()) continue;
    throw UsageError(
        {.file = kName},
        fmt::format("was saved with {} than a transform's source {}", found, source.dataset.source()),
        fmt::format("go back to those, or load it with {} to go on with these", option("new_data")));
  }
}

}  // namespace

void add_recipe(Json& state, const LoaderSettings& settings, bool with_checksums) {
  if (!settings.options.transforms.empty()) state["transforms"] = settings.options.transforms.to_json();
  for (const OpenSource& source : settings.partner_sources)
    state["partner_sources"].push_back(with_checksums ? data_to_save(source, settings)
                                                      : outline_of(source, settings));
  if (const Json labels = labels_of(settings); !labels.empty()) state["labels"] = labels;
}

void check_recipe(const Json& state, const LoaderSettings& settings, const ResumeOptions& resume) {
  const std::string found =
      difference_between(state.contains("transforms") ? list_in(state, "transforms") : Json(),
                         settings.options.transforms.to_json());
  if (!found.empty() && !resume.new_transforms) {
    throw UsageError(
        {.file = kName}, "was saved with " + found,
        fmt::format("go back to those, or load it with {} to go on with these", option("new_transforms")));
  }
  if (resume.new_data) return;
  if (!resume.new_transforms) check_partner_sources(state, settings);
  const Json saved = state.value("labels", Json());
  const Json own = labels_of(settings);
  for (const auto& [what, hash] : own.items()) {
    if (!saved.contains(what) || saved[what] == hash) continue;
    throw UsageError(
        {.file = kName}, fmt::format("was saved before {} changed", what),
        fmt::format("go back to those labels, or load it with {} to go on with these", option("new_data")));
  }
}

}  // namespace shardwave::saved_state
