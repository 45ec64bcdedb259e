#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/formats/hdf5/hdf5_file.h"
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

std::vector<std::string> way_to(const std::string& file, const std::string& key,
                                std::span<const std::int64_t> row) {
  std::vector<std::string> words{file, "--dataset-key", key};
  if (row.size() == 2 && row[1] <= 8 && row[0] > row[1]) words.emplace_back("--channels-last");
  return words;
}

/// `is_all`: the group has no other members.
void add_group_of_rows(Advice& advice, const std::string& file, const std::string& group,
                       const std::vector<Hdf5Entry>& members, bool is_all) {
  const Hdf5Entry& first = members.front();
  advice.found.push_back(
      {group + "/", fmt::format("{}{} arrays, such as '{}' of {}", is_all ? "" : "at least ", members.size(),
                                first.key, form_of(first))});
  if (first.holds_numbers && !first.shape.empty() && first.shape.size() <= 2)
    advice.ways.push_back(way_to(file, group.empty() ? "/" : group, first.shape));
}

/// Whether it could be a column.
bool add_array(Advice& advice, const std::string& file, const Hdf5Entry& array) {
  advice.found.push_back({array.key, form_of(array)});
  if (!array.holds_numbers || array.shape.empty() || count_values(array.shape) == 0) return false;
  if (array.shape.size() == 2 || array.shape.size() == 3)
    advice.ways.push_back(way_to(file, array.key, std::span(array.shape).subspan(1)));
  return true;
}

}  // namespace

Advice advise_on_hdf5(const std::filesystem::path& file) {
  const Hdf5File hdf5(file);
  // In these it is clear what is meant, and the error tells what is wrong with it.
  if (const auto data = hdf5.find("data"); data && (!data->is_group || hdf5.find("data_format"))) return {};
  std::map<std::string, std::vector<Hdf5Entry>> groups;
  std::size_t arrays = 0;
  const std::vector<std::string> keys = hdf5.keys(kMostKeys);
  for (const std::string& key : keys) {
    const std::optional<Hdf5Entry> entry = hdf5.find(key);
    if (!entry || entry->is_group) continue;
    // The other arrays are then only its labels.
    if (hdf5.glance_at(key).is_encoded_audio) return {};
    groups[std::filesystem::path(key).parent_path()].push_back(*entry);
    ++arrays;
  }
  if (arrays < 2) return {};

  Advice advice;
  std::vector<Hdf5Entry> columns;
  for (const auto& [group, members] : groups) {
    if (members.size() > kMostColumns) {
      add_group_of_rows(advice, file, group, members, keys.size() < kMostKeys);
      continue;
    }
    for (const Hdf5Entry& array : members) {
      if (add_array(advice, file, array)) columns.push_back(array);
    }
  }
  if (columns.empty()) return advice;
  advice.description = description_of(splits_of(columns, file));
  advice.description_file = std::filesystem::path(file).replace_extension(".dataset.json");
  advice.caveat =
      R"(It takes the first axis for the rows. Add a "rate" in frames per second, and "time_axis" unless it is 0.)";
  return advice;
}

}  // namespace shardwave
