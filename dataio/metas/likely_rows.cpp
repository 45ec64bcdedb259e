#include "shardwave/dataio/metas/likely_rows.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <iterator>
#include <utility>

#include "shardwave/dataio/core/limits.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/metas/json_scanner.h"
#include "shardwave/dataio/metas/row_path.h"
#include "shardwave/dataio/metas/time_names.h"
#include "shardwave/dataio/table/fields.h"
#include "shardwave/dataio/table/file_names.h"

namespace shardwave {
namespace {

constexpr std::size_t kOutlinedItems = 8;
constexpr std::size_t kOutlinedMembers = 64;
constexpr int kOutlinedDepth = 7;
/// For each member of the document.
constexpr int kOutlinedValues = 4000;

Json outline_of_value(JsonScanner& scanner, int depth, int& budget) {
  const char first = scanner.peek();
  if (depth == 1) budget = kOutlinedValues;
  if ((first != '{' && first != '[') || depth == kOutlinedDepth || --budget < 0) {
    std::string text;
    scanner.take_value(text, 1024);
    if (first == '"') return valid_utf8(without_quotes(text));
    return first == 'n' ? Json() : Json(0);
  }
  Json outline = first == '[' ? Json::array() : Json::object();
  if (first == '[') {
    scanner.for_each_item([&] {
      if (outline.size() == kOutlinedItems) {
        scanner.skip_value();
        return;
      }
      outline.push_back(outline_of_value(scanner, depth + 1, budget));
    });
  } else {
    scanner.for_each_member([&](const std::string& key) {
      if (outline.size() == kOutlinedMembers) {
        scanner.skip_value();
        return;
      }
      outline[key.size() < 256 ? key : excerpt(key)] = outline_of_value(scanner, depth + 1, budget);
    });
  }
  return outline;
}

/// A place in a document that may hold rows, and what those would have.
struct RowPlace {
  std::string path;
  bool has_audio = false;
  bool has_text = false;
  bool has_start = false;
  bool has_usual_name = false;

  void note(const std::string& name, const Json& value) {
    const bool is_text = value.is_string() && !value.get_ref<const std::string&>().empty();
    has_audio = has_audio || (may_serve(FieldRole::kPath, "", name) && !value.is_array()) ||
                (is_text && has_audio_suffix(value.get_ref<const std::string&>()));
    has_text = has_text || (is_text && (may_serve(FieldRole::kText, "", name) || is_recipe_text_name(name)));
    const TimeRole role = TimeName(name).role;
    has_start = has_start || role == TimeRole::kStart || role == TimeRole::kOffset;
    has_usual_name = has_usual_name || is_usual_name(name) || is_id_name(name);
  }
};
using RowPlaces = std::vector<RowPlace>;

RowPlaces places_in(const Json& value, const std::string& path);

RowPlaces places_in_members(const Json& object, const std::string& path) {
  RowPlaces places;
  for (const auto& [name, member] : object.items()) {
    if (!name.empty() && name.find('"') == std::string::npos)
      std::ranges::move(places_in(member, path_to_member(path, name)), std::back_inserter(places));
  }
  return places;
}

/// The objects in `items` are the rows, or hold them.
RowPlaces places_among(const Json& items, const std::string& path) {
  Json sample = Json::object();
  std::size_t seen = 0;
  for (auto item = items.begin(); item != items.end() && seen++ < kOutlinedItems; ++item) {
    if (!item->is_object() || item->size() > kMaxFields) continue;
    for (const auto& [name, value] : item->items()) {
      if (sample[name].empty()) sample[name] = value;
    }
  }
  RowPlace own{path};
  for (const auto& [name, value] : sample.items()) own.note(name, value);
  const RowPlaces deeper = places_in_members(sample, path);
  RowPlaces places;
  std::ranges::copy_if(deeper, std::back_inserter(places), [&](const RowPlace& place) {
    return (place.has_start && place.has_text) || (place.has_audio && !own.has_audio);
  });
  // A whole transcript beside those of its parts leaves it open which are meant.
  if (own.has_text) places.insert(places.begin(), own);
  if (!places.empty()) return places;
  // Events may be the rows, or the labels of a row.
  if (own.has_audio || own.has_usual_name) places.push_back(own);
  std::ranges::copy_if(deeper, std::back_inserter(places), &RowPlace::has_start);
  return places;
}

bool is_keyed_by_id(const Json& object) {
  if (object.empty() || !std::ranges::all_of(object, &Json::is_object)) return false;
  const auto is_shared_field = [&](const auto& member) {
    const auto has_it = [&](const Json& entry) { return entry.contains(member.key()); };
    const bool is_field = !member.value().is_structured() || is_usual_name(member.key());
    return is_field && 2 * static_cast<std::size_t>(std::ranges::count_if(object, has_it)) > object.size();
  };
  return !is_usual_name(object.begin().key()) && std::ranges::any_of(object.front().items(), is_shared_field);
}

RowPlaces places_in_parallel_lists(const Json& object, const std::string& path) {
  RowPlace place{path + "[]"};
  std::vector<std::size_t> sizes;
  for (const auto& [name, list] : object.items()) {
    if (!list.is_array()) continue;
    if (list.empty() || list.front().is_structured()) return {};
    sizes.push_back(list.size());
    place.note(name, list.front());
  }
  const bool are_parallel = sizes.size() > 1 && std::ranges::min(sizes) == std::ranges::max(sizes);
  return are_parallel && (place.has_audio || (place.has_start && place.has_text)) ? RowPlaces{place}
                                                                                  : RowPlaces{};
}

RowPlaces places_in(const Json& value, const std::string& path) {
  if (value.is_array()) return places_among(value, path + "[]");
  if (!value.is_object() || value.empty()) return {};
  if (value.front().is_string() && times_in_key(value.begin().key()))
    return {{.path = path + "{}", .has_text = true, .has_start = true}};
  if (is_keyed_by_id(value)) return places_among(value, path + "{}");
  const RowPlaces parallel = places_in_parallel_lists(value, path);
  return parallel.empty() ? places_in_members(value, path) : parallel;
}

bool is_a_row_itself(const Json& document, const std::vector<std::string>& paths) {
  const bool has_parallel_lists = paths.front() == "[]";
  return std::ranges::any_of(document.items(), [&](const auto& member) {
    const Json& value = member.value();
    const bool holds_rows =
        value.is_array() && !value.empty() && (has_parallel_lists || value.front().is_object());
    if (value.is_string() && has_audio_suffix(value.get_ref<const std::string&>())) return true;
    return (is_usual_name(member.key()) || member.key() == "cut_id") && !holds_rows;
  });
}

}  // namespace

JsonOutline outline_of_json(const ByteSourcePtr& source, const Observer& observer) {
  JsonScanner scanner(source, observer);
  int budget = kOutlinedValues;
  Json document = scanner.is_at_end() ? Json() : outline_of_value(scanner, 0, budget);
  return {.first_document = std::move(document), .is_lone = scanner.is_at_end(), .bytes = scanner.bytes()};
}

std::vector<std::string> likely_rows(const Json& document) {
  RowPlaces places = places_in(document, "");
  // A list of classes or licences has only ids.
  const auto is_telling = [](const RowPlace& place) {
    return place.has_audio || place.has_text || place.has_start;
  };
  if (std::ranges::any_of(places, is_telling)) std::erase_if(places, std::not_fn(is_telling));
  std::vector<std::string> paths;
  std::ranges::transform(places, std::back_inserter(paths), &RowPlace::path);
  return paths;
}

std::string rows_of_lone_document(const ByteSourcePtr& source, const Observer& observer) {
  const JsonOutline outline = outline_of_json(source, observer);
  if (!outline.is_lone || !outline.first_document.is_object()) return "";
  const std::vector<std::string> paths = likely_rows(outline.first_document);
  if (paths.empty() || (outline.bytes <= kMaxLineBytes && is_a_row_itself(outline.first_document, paths)))
    return "";
  if (paths.size() == 1) return paths.front();
  throw DataError({.file = source->name()}, fmt::format("has {} places that may hold its rows", paths.size()),
                  "choose one with " + as_rows_options(paths));
}

std::string as_rows_options(const std::vector<std::string>& paths) {
  constexpr std::size_t kMostShown = 8;
  std::string text;
  for (std::size_t i = 0; i < std::min(paths.size(), kMostShown); ++i)
    text.append(i == 0 ? "" : " or ").append(option("rows", paths[i]));
  return text;
}

}  // namespace shardwave
