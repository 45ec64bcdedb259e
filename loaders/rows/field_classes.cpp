#include "shardwave/loaders/rows/field_classes.h"

#include <fmt/core.h>

#include <algorithm>

#include "shardwave/dataio/core/parse_whole.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/loaders/rows/labels.h"

namespace shardwave {
namespace {

/// Whole numbers go by their values, so that labels from 0 up keep their numbers.
std::vector<std::string> sorted_names(const LabelCounts& counts) {
  std::vector<std::pair<std::int64_t, std::string>> keyed;
  bool are_numbers = true;
  for (const auto& [name, rows] : counts.rows_with) {
    const std::optional<std::int64_t> number = parse_whole<std::int64_t>(name);
    are_numbers = are_numbers && number;
    keyed.emplace_back(number.value_or(0), name);
  }
  if (are_numbers) std::ranges::sort(keyed);
  std::vector<std::string> names;
  // The hub marks the rows of a test set, whose labels are withheld, with -1.
  for (auto& [number, name] : keyed) {
    if (name != "-1" || std::ranges::count(keyed, "0", &decltype(keyed)::value_type::second) == 0)
      names.push_back(std::move(name));
  }
  return names;
}

/// A label that is not listed belongs to the one class with its likeness.
void add_other_spellings(FieldClasses& classes, const LabelCounts& counts) {
  std::multimap<std::string, std::int64_t> by_likeness;
  for (const auto& [name, number] : classes.numbers) by_likeness.emplace(likeness_of(name), number);
  for (const auto& [name, rows] : counts.rows_with) {
    if (const std::string likeness = likeness_of(name); by_likeness.count(likeness) == 1)
      classes.numbers.emplace(name, by_likeness.find(likeness)->second);
  }
}

}  // namespace

FieldClasses::FieldClasses(std::span<const LoaderSource> mixture, const std::string& field,
                           const LoaderOptions& options) {
  const auto given = options.classes.find(field);
  LabelCounts counts;
  for (const LoaderSource& source : mixture) {
    const Dataset& dataset = source.dataset;
    if (dataset.share().value_or(NodeShare{}).nodes > 1 && given == options.classes.end()) {
      throw UsageError({.file = dataset.source()},
                       fmt::format("is one node's share, which may lack some classes of '{}'", field),
                       "list them all in " + option("classes"));
    }
    counts.add(dataset, nullptr, field, options);
    for (const std::string& split : dataset.splits()) {
      if (split != dataset.split() && split != "all" && dataset.split() != "all" &&
          given == options.classes.end())
        counts.add(dataset.other_split(split), nullptr, field, options);
    }
  }
  counts.check(mixture[0].dataset, field, options);
  has_lists = counts.has_lists;
  names = given == options.classes.end() ? sorted_names(counts) : given->second;
  for (const std::string& name : names) {
    if (!numbers.emplace(class_name_in(name), std::ssize(numbers)).second)
      throw UsageError({}, fmt::format("{} has '{}' twice", option("classes"), excerpt(name)),
                       "list each class once");
  }
  if (given != options.classes.end()) add_other_spellings(*this, counts);
}

}  // namespace shardwave
