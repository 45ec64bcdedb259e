#include "shardwave/dataio/formats/parquet/hub_files.h"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <set>
#include <span>
#include <utility>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/parquet/split_names.h"

namespace shardwave {
namespace {

using FileNames = std::vector<std::string>;

std::string plain_folder(const std::string& folder) {
  const std::string plain =
      std::filesystem::path(name_within(folder, ".")).lexically_normal().relative_path().parent_path();
  return plain == "." ? "" : plain;
}

/// A list in one of the JSON files of `save_to_disk`. Empty if there is no such file, or it has no such list.
std::optional<FileNames> saved_list(ColumnarSearch& search, const std::string& file, const char* key) {
  const std::optional<std::string> text = search.read(file);
  if (!text) return std::nullopt;
  const std::string path = search.path_of(file);
  const Json stated = parse_json(*text, path);
  if (!stated.contains(key)) return std::nullopt;
  FileNames names;
  for (const Json& item : stated[key]) {
    const Json& name = item.contains("filename") ? item["filename"] : item;
    if (!name.is_string())
      throw DataError({.file = path}, fmt::format("has no list of names in '{}'", key),
                      "save the dataset again");
    names.push_back(name);
  }
  return names;
}

/// Its lists leave out the files that `map` and `filter` keep in the same folders.
std::vector<HubSplit> saved_splits(ColumnarSearch& search, const std::string& folder) {
  const std::optional<FileNames> names =
      saved_list(search, name_within(folder, "dataset_dict.json"), "splits");
  std::vector<HubSplit> splits;
  for (const std::string& name : names.value_or(FileNames{"train"})) {
    const std::string own = names ? name_within(folder, name) : folder;
    const FileNames files =
        saved_list(search, name_within(own, "state.json"), "_data_files").value_or(FileNames());
    if (!files.empty()) splits.push_back({name});
    for (const std::string& file : files) splits.back().paths.push_back(name_within(own, file));
  }
  return splits;
}

HubFolder by_files(ColumnarSearch& search, const std::string& folder) {
  const FileNames files = search.find(name_within(folder, "**"));
  if (std::ranges::any_of(files, [](const std::string& file) { return file.ends_with(".arrow"); })) {
    if (std::vector<HubSplit> saved = saved_splits(search, folder); !saved.empty())
      return {.splits = std::move(saved), .states_splits = true};
  }
  return {.splits = splits_by_hub_names(files, folder)};
}

HubFolder by_config(ColumnarSearch& search, const HubConfig& config) {
  const std::string folder = plain_folder(config.folder);
  HubFolder found = config.splits.empty() ? by_files(search, folder) : HubFolder{.states_splits = true};
  found.config = config.name;
  for (const HubSplit& stated : config.splits) {
    HubSplit split{stated.name};
    std::set<std::string> seen;
    for (const std::string& pattern : stated.paths) {
      for (std::string& file : search.find(name_within(folder, pattern))) {
        if (seen.insert(file).second) split.paths.push_back(std::move(file));
      }
    }
    // People often download only some splits.
    if (!split.paths.empty()) found.splits.push_back(std::move(split));
  }
  return found;
}

[[noreturn]] void ask_for_config(const std::string& folder, const HubCard& card, const std::string& subset,
                                 bool is_known) {
  constexpr std::size_t kMostShown = 12;
  FileNames names;
  for (const HubConfig& config : card.configs) names.push_back(config.name);
  const Place place{.file = folder};
  if (!subset.empty() && !is_known)
    throw UsageError(place, fmt::format("has no config '{}'", subset), suggest(subset, names));
  const std::string remedy =
      fmt::format("choose with {} among {}{}", option("subset"),
                  fmt::join(std::span(names).first(std::min(kMostShown, names.size())), ", "),
                  names.size() > kMostShown ? ", and the others in its README.md" : "");
  if (subset.empty()) throw UsageError(place, fmt::format("has {} configs", names.size()), remedy);
  throw UsageError(place, fmt::format("has no Parquet or Arrow files of the config '{}'", subset),
                   fmt::format("download them, or {}", remedy));
}

/// Without splits if no config has such files.
HubFolder by_card(ColumnarSearch& search, const HubCard& card, const std::string& folder,
                  const std::string& subset) {
  const auto chosen = std::ranges::find_if(card.configs, [&](const HubConfig& config) {
    return subset.empty() ? config.is_default || config.name == "default" || card.configs.size() == 1
                          : config.name == subset;
  });
  if (chosen != card.configs.end()) {
    if (HubFolder found = by_config(search, *chosen); !found.splits.empty()) return found;
  }
  // If only one config was downloaded, that one is meant.
  HubFolder only;
  for (const HubConfig& config : card.configs) {
    HubFolder found = by_config(search, config);
    if (found.splits.empty()) continue;
    if (!subset.empty() || !only.splits.empty())
      ask_for_config(folder, card, subset, chosen != card.configs.end());
    only = std::move(found);
  }
  return only;
}

}  // namespace

HubFolder find_hub_files(ColumnarSearch& search, const HubCard& card, const std::string& folder,
                         const std::string& subset) {
  HubFolder found = by_card(search, card, folder, subset);
  if (found.splits.empty()) {
    // Where the hub has converted a dataset to Parquet, each config is a folder.
    found = by_files(search, plain_folder(subset));
    found.config = subset;
  }
  if (!found.splits.empty()) search.require_all_listed();
  return found;
}

}  // namespace shardwave
