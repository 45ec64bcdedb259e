#include "shardwave/inspect/summary/common_values.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/ordered_map.h"
#include "shardwave/dataio/io/paths.h"
#include "shardwave/dataio/table/fields.h"
#include "shardwave/inspect/rows/row_reading.h"
#include "shardwave/loaders/rows/labels.h"

namespace shardwave {
namespace {

constexpr std::size_t kValuesShown = 8;

/// Measurements, prose, token ids and nested records are no labels.
bool may_be_labels(const Json& value) {
  if (value.is_array())
    return value.size() <= 32 && std::ranges::none_of(value, &Json::is_array) &&
           std::ranges::all_of(value, may_be_labels);
  if (value.is_string()) return value.get_ref<const std::string&>().size() <= 200;
  return !value.is_object() &&
         (!value.is_number_float() || is_missing_value(value) || value == std::floor(value.get<double>()));
}

struct ValueTally {
  std::map<std::string, std::uint64_t> rows_with;
  std::uint64_t labels = 0;
  bool is_of_labels = true;

  void add(const Json& value) {
    is_of_labels = is_of_labels && may_be_labels(value);
    if (!is_of_labels) return;
    for (const std::string& name : labels_in(value, "").names) {
      ++rows_with[name];
      ++labels;
    }
  }

  Json described() const {
    std::vector<std::pair<std::string, std::uint64_t>> sorted(rows_with.begin(), rows_with.end());
    std::ranges::sort(sorted, [](const auto& one, const auto& other) {
      return std::tie(other.second, one.first) < std::tie(one.second, other.first);
    });
    Json commonest = Json::object();
    for (const auto& [name, rows] : std::span(sorted).first(std::min(sorted.size(), kValuesShown)))
      commonest[name] = rows;
    return {{"distinct", sorted.size()}, {"commonest", commonest}, {"rarest_rows", sorted.back().second}};
  }
};

}  // namespace

Json common_values(const Dataset& dataset) {
  const std::vector<std::string> names = field_names(dataset.metas());
  const RowSample sample(dataset.rows(), names.empty() ? 0 : is_url(dataset.source()) ? 200 : 20'000);
  std::vector<ValueTally> tallies(names.size());
  const auto values_at = [&](std::uint64_t i) {
    try {
      return dataset.metas().pick(sample[i], names);
    } catch (const DataError&) {
      return Json::array();  // `verify` reports it.
    }
  };
  ordered_for(sample.size(), 256, values_at, [&](std::uint64_t, const Json& values) {
    for (std::size_t i = 0; i < values.size(); ++i) tallies[i].add(values[i]);
  });
  Json fields = Json::object();
  for (std::size_t i = 0; i < names.size(); ++i) {
    const ValueTally& tally = tallies[i];
    if (!tally.is_of_labels || tally.labels == 0 || 4 * tally.rows_with.size() > 3 * tally.labels) continue;
    fields[names[i]] = tally.described();
    fields[names[i]]["rows_counted"] = sample.size();
  }
  return fields;
}

}  // namespace shardwave
