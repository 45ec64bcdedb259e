#include "shardwave/dataio/table/nested_fields.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/parse_whole.h"
#include "shardwave/dataio/table/fields.h"

namespace shardwave {
namespace {

/// Splits "[0].a" into "0" and ".a", and "a[0]" into "a" and "[0]".
std::pair<std::string_view, std::string_view> first_step_of(std::string_view name) {
  if (const std::size_t close = name.find(']'); name.starts_with('[') && close != std::string_view::npos)
    return {name.substr(1, close - 1), name.substr(close + 1)};
  const std::size_t end = std::min(name.find_first_of(".[", 1), name.size());
  return {name.substr(0, end), name.substr(end)};
}

/// `rest` is empty, or starts with a dot or a bracket.
Json value_below(const Json& value, std::string_view rest) {
  return rest.empty() ? value : value_at(value, rest.substr(rest.starts_with('.') ? 1 : 0));
}

Json value_in_object(const Json& object, std::string_view name) {
  // The longest key first.
  for (std::size_t end = name.size(); end > 0 && end != std::string_view::npos;
       end = name.find_last_of(".[", end - 1)) {
    const auto member = object.find(std::string(name.substr(0, end)));
    if (member == object.end()) continue;
    if (Json found = value_below(*member, name.substr(end)); !found.is_null()) return found;
  }
  if (!name.starts_with('[')) return {};
  const auto [key, rest] = first_step_of(name);
  const auto member = object.find(std::string(key));
  return member == object.end() ? Json() : value_below(*member, rest);
}

Json value_in_list(const Json& list, std::string_view name) {
  const auto [step, rest] = first_step_of(name);
  if (const std::optional<std::int32_t> position = parse_whole<std::int32_t>(step)) {
    const auto size = static_cast<std::int64_t>(list.size());
    const std::int64_t at = *position < 0 ? size + *position : *position;
    return at >= 0 && at < size ? value_below(list[static_cast<std::size_t>(at)], rest) : Json();
  }
  Json all;
  if (!name.starts_with("[]")) return all;
  for (const Json& item : list) {
    Json found = value_below(item, rest);
    if (found.is_array()) {
      for (Json& part : found) all.push_back(std::move(part));
    } else if (!found.is_null()) {
      all.push_back(std::move(found));
    }
  }
  return all;
}

void add_nested_names(const Json& value, const std::string& name, std::vector<std::string>& names) {
  constexpr std::size_t kMostNames = 200;
  if (names.size() == kMostNames) return;
  if (value.is_object()) {
    for (const auto& [key, member] : value.items())
      add_nested_names(member, fmt::format("{}.{}", name, key), names);
  } else if (value.is_array() && !value.empty()) {
    add_nested_names(value.front(), fmt::format("{}[0]", name), names);
  } else {
    names.push_back(name);
  }
}

}  // namespace

Json value_at(const Json& value, std::string_view name) {
  if (value.is_object()) return value_in_object(value, name);
  if (value.is_array()) return value_in_list(value, name);
  // A table's cell such as "['a', 'b']".
  const std::optional<std::vector<std::string>> items = items_of_list(value);
  return items ? value_in_list(Json(*items), name) : Json();
}

bool leads_into(std::string_view name, std::string_view field) {
  return name.starts_with(field) &&
         (name.size() == field.size() || name[field.size()] == '.' || name[field.size()] == '[');
}

std::vector<std::string> nested_names(const Json& row) {
  std::vector<std::string> names;
  for (const auto& [field, value] : row.items()) {
    if (value.is_structured() && !value.empty()) add_nested_names(value, field, names);
  }
  return names;
}

FieldPicker::FieldPicker(const Metas& metas, std::vector<std::string> names)
    : metas_(&metas), names_(std::move(names)), fields_(names_) {
  for (std::string& field : fields_) {
    if (field.find_first_of(".[") == std::string::npos) continue;
    std::string longest;
    for (std::string& known : field_names(metas)) {
      if (leads_into(field, known) && known.size() > longest.size()) longest = std::move(known);
    }
    if (!longest.empty()) field = std::move(longest);
  }
}

Json FieldPicker::pick(std::uint64_t row) const { return followed(metas_->pick(row, fields_)); }

Json FieldPicker::pick_from(const Storage& storage, std::uint64_t row) const {
  return followed(metas_->pick_from(storage, row, fields_));
}

Json FieldPicker::followed(Json values) const {
  for (std::size_t i = 0; i < names_.size(); ++i) {
    if (names_[i].size() > fields_[i].size())
      values[i] = value_below(values[i], std::string_view(names_[i]).substr(fields_[i].size()));
  }
  return values;
}

}  // namespace shardwave
