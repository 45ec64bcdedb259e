#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/hdf5/hdf5_file.h"
#include "shardwave/inspect/advice/parts.h"

namespace shardwave {
namespace {

constexpr std::size_t kMostKeys = 1000;
/// A group with more arrays than this has one for each row.
constexpr std::size_t kMostColumns = 12;

std::string form_of(const Hdf5Entry& array) {
  return fmt::format("{} ({})", array.type, fmt::join(array.shape, ", "));
}

/// The arrays of each split that have as many rows as its largest.
Json splits_of(const std::vector<Hdf5Entry>& arrays, const std::filesystem::path& file) {
  std::map<std::string, const Hdf5Entry*> largest;
  for (const Hdf5Entry& array : arrays) {
    const Hdf5Entry*& best = largest[NameParts(array.key).split];
    if (best == nullptr || count_values(array.shape) > count_values(best->shape)) best = &array;
  }
  Json splits = Json::object();
  for (const Hdf5Entry& array : arrays) {
    const NameParts name(array.key);
    if (array.shape[0] != largest[name.split]->shape[0]) continue;
    Json& columns = splits[name.split]["columns"];
    const std::string column = name.rest.empty() ? "array" : name.rest;
    columns[columns.contains(column) ? array.key : column] = {
        {"storage", "hdf5"}, {"path", file.filename().native()}, {"dataset_key", array.key}};
  }
  return splits;
}

}  // namespace

Advice advise_on_hdf5(const std::filesystem::path& file) {
  const Hdf5File hdf5(file);
  // In these it is clear what is meant, and the error tells what is wrong with it.
  if (const auto data = hdf5.find("data"); data && (!data->is_group || hdf5.find("data_format"))) return {};
  std::map<std::string, std::vector<Hdf5Entry>> groups;
  const std::vector<std::string> keys = hdf5.keys(kMostKeys);
  for (const std::string& key : keys) {
    const std::optional<Hdf5Entry> entry = hdf5.find(key);
    if (entry && !entry->is_group) groups[std::filesystem::path(key).parent_path()].push_back(*entry);
  }
  Advice advice;
  std::vector<Hdf5Entry> columns;
  const auto suggest_key = [&](const std::string& key, std::span<const std::int64_t> row) {
    advice.ways.push_back({file, "--dataset-key", key});
    if (row.size() == 2 && row[1] <= 8 && row[0] > row[1]) advice.ways.back().emplace_back("--channels-last");
  };
  std::size_t arrays = 0;
  for (const auto& [group, members] : groups) {
    arrays += members.size();
    if (members.size() > kMostColumns) {
      const Hdf5Entry& first = members.front();
      advice.found.push_back({group + "/", fmt::format("{}{} arrays, such as '{}' of {}",
                                                       keys.size() < kMostKeys ? "" : "at least ",
                                                       members.size(), first.key, form_of(first))});
      if (first.holds_numbers && !first.shape.empty() && first.shape.size() <= 2)
        suggest_key(group.empty() ? "/" : group, first.shape);
      continue;
    }
    for (const Hdf5Entry& array : members) {
      advice.found.push_back({array.key, form_of(array)});
      if (!array.holds_numbers || array.shape.empty() || count_values(array.shape) == 0) continue;
      columns.push_back(array);
      if (array.shape.size() == 2 || array.shape.size() == 3)
        suggest_key(array.key, std::span(array.shape).subspan(1));
    }
  }
  // The fault of a lone array is told by its error.
  if (arrays < 2) return {};
  if (columns.empty()) return advice;
  advice.description = description_of(splits_of(columns, file));
  advice.description_file = std::filesystem::path(file).replace_extension(".dataset.json");
  advice.caveat =
      R"(It takes the first axis for the rows. Add a "rate" in frames per second, and "time_axis" unless it is 0.)";
  return advice;
}

}  // namespace shardwave
