#include "shardwave/loaders/rows/labels.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "shardwave/dataio/core/ordered_map.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/core/unicode_forms.h"
#include "shardwave/dataio/index/index_store.h"
#include "shardwave/dataio/labels/added_fields.h"
#include "shardwave/dataio/table/fields.h"
#include "shardwave/dataio/table/nested_fields.h"

namespace shardwave {
namespace {

constexpr std::size_t kMostClasses = 2'000'000;

std::vector<std::string> pieces_between(std::string_view text, std::string_view separator) {
  std::vector<std::string> pieces;
  for (std::size_t end = 0; (end = text.find(separator)) != std::string_view::npos;
       text.remove_prefix(end + separator.size()))
    pieces.emplace_back(trimmed(text.substr(0, end)));
  pieces.emplace_back(trimmed(text));
  return pieces;
}

/// A text of several labels shares them with other texts. A name such as "Smith, Jo" seldom does.
const std::string* text_of_several(const std::map<std::string, std::uint64_t>& texts,
                                   std::string_view separator) {
  const std::string* example = nullptr;
  std::set<std::string> pieces;
  for (const auto& [text, rows] : texts) {
    const std::vector<std::string> own = pieces_between(text, separator);
    pieces.insert(own.begin(), own.end());
    if (own.size() == 1) continue;
    example = &text;
    if (std::ranges::any_of(own, [&](const std::string& piece) { return texts.contains(piece); }))
      return example;
  }
  return pieces.size() <= texts.size() ? example : nullptr;
}

Json scan_labels(const Dataset& dataset, const RowSet& rows, const std::string& field,
                 const LoaderOptions& options) {
  constexpr std::uint64_t kGrain = 4096;
  const FieldPicker picker(dataset.metas(), {field});
  LabelCounts counts;
  ordered_for(
      rows.size(), kGrain,
      [&](std::uint64_t i) { return labels_in(picker.pick(rows[i])[0], options.class_separator); },
      [&](std::uint64_t i, const Labels& labels) {
        for (const std::string& name : labels.names) ++counts.rows_with[name];
        counts.unlabelled += labels.names.empty() ? 1 : 0;
        counts.has_lists = counts.has_lists || labels.is_list;
        if (counts.rows_with.size() > kMostClasses) {
          throw UsageError({.file = dataset.source()},
                           fmt::format("the field '{}' has over {} classes", field, kMostClasses),
                           "choose another, or take it as one of the " + option("text_fields"));
        }
        if ((i + 1) % kGrain == 0 || i + 1 == rows.size())
          options.observer.progress({"counting labels", "rows", i + 1, rows.size()});
      });
  Json pairs = Json::array();
  for (const auto& [name, count] : counts.rows_with) pairs.push_back(Json::array({name, count}));
  return {{"rows_with", pairs}, {"unlabelled", counts.unlabelled}, {"has_lists", counts.has_lists}};
}

}  // namespace

std::string class_name_in(std::string_view text) {
  text = trimmed(text);
  if (text.ends_with(".0") && text.size() > 2 && text.find_first_not_of("-0123456789") == text.size() - 2)
    text.remove_suffix(2);
  return nfc_of(valid_utf8(text));
}

std::string likeness_of(const std::string& name) {
  std::string likeness = nfkc_casefold_of(name);
  if (likeness.ends_with('.')) likeness.pop_back();
  return likeness;
}

Labels labels_in(const Json& value, const std::string& separator) {
  if (is_missing_value(value)) return {};
  std::optional<std::vector<std::string>> items = items_of_list(value);
  // "[noise]" is a name, as transcribers write them.
  if (items && value.is_string() && items->size() == 1 &&
      plain_text(value).find_first_of("'\"0123456789") == std::string::npos)
    items.reset();
  if (!items && !separator.empty() && separator != kNoField)
    items = pieces_between(plain_text(value), separator);
  Labels labels{.is_list = items.has_value()};
  for (const std::string& item : items.value_or(std::vector{plain_text(value)})) {
    std::string name = class_name_in(item);
    // Spreadsheets write that where a look-up finds nothing.
    if (!name.empty() && name != "#N/A" && std::ranges::count(labels.names, name) == 0)
      labels.names.push_back(std::move(name));
  }
  return labels;
}

void LabelCounts::add(const Dataset& dataset, const KeptRows* kept, const std::string& field,
                      const LoaderOptions& options) {
  const RowSet rows = kept != nullptr ? kept->rows() : RowSet(dataset.rows());
  const std::optional<std::string> spelt = find_field(dataset.metas(), field);
  if (!spelt) {
    unlabelled += rows.size();
    return;
  }
  const Json meant{dataset.split(), *spelt, options.class_separator, kept != nullptr ? kept->hash() : 0};
  const IndexPtr index =
      open_index({.source = dataset.source(),
                  .kind = "label-counts-1 " + to_text(meant),
                  .inputs = identity_with_added(dataset.metas()),
                  .build = [&](IndexWriter&) { return scan_labels(dataset, rows, *spelt, options); }},
                 {.observer = options.observer});
  const Json& found = index->summary();
  for (const Json& pair : found.at("rows_with")) rows_with[pair[0]] += pair[1].get<std::uint64_t>();
  unlabelled += found.at("unlabelled").get<std::uint64_t>();
  has_lists = has_lists || found.at("has_lists") == true;
}

void LabelCounts::check(const Dataset& dataset, const std::string& field,
                        const LoaderOptions& options) const {
  if (rows_with.empty()) {
    throw UsageError(
        {.file = dataset.source()}, fmt::format("no row has a label in the field '{}'", field),
        find_field(dataset.metas(), field) ? "choose another" : suggest_field(dataset.metas(), field));
  }
  std::map<std::string, std::string_view> spellings;
  for (const auto& [name, rows] : rows_with) {
    const auto [first, is_new] = spellings.emplace(likeness_of(name), name);
    if (is_new || options.classes.contains(field)) continue;
    throw UsageError({.file = dataset.source()},
                     fmt::format("the field '{}' has both '{}' and '{}', which may be one class or two",
                                 field, excerpt(first->second), excerpt(name)),
                     fmt::format("spell them alike, or name the field in {} and list one or both in {}",
                                 option("class_fields"), option("classes")));
  }
  if (has_lists || !options.class_separator.empty()) return;
  for (const char* separator : {",", ";", "|"}) {
    const std::string* example = text_of_several(rows_with, separator);
    if (example == nullptr) continue;
    throw UsageError({.file = dataset.source()},
                     fmt::format("the field '{}' has values such as '{}', which may be one label or several",
                                 field, excerpt(*example)),
                     fmt::format("for several, set {} to '{}'; for one, set it to 'none'",
                                 option("class_separator"), separator));
  }
}

}  // namespace shardwave
