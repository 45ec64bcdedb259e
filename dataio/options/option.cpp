#include "shardwave/dataio/options/option.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "shardwave/dataio/core/byte_size.h"
#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/core/yaml.h"

namespace shardwave {
namespace {

/// Takes 100_000 and 1e5 for 100000. Null if it is no number.
Json typed_number(std::string text) {
  std::erase(text, '_');
  // JSON keeps all 64 bits of a whole number.
  if (Json exact = Json::parse(text, nullptr, /*allow_exceptions=*/false); exact.is_number_integer())
    return exact;
  const std::optional<double> value = parse_number(text);
  if (!value) return {};
  const bool is_whole = *value == std::floor(*value) && std::abs(*value) <= 0x1p53;
  return is_whole ? Json(static_cast<std::int64_t>(*value)) : Json(*value);
}

std::vector<std::string> items_of_list(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('[') && text.ends_with(']')) text = trimmed(text.substr(1, text.size() - 2));
  std::vector<std::string> items;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find(','), text.size());
    items.emplace_back(trimmed(text.substr(0, end)));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return items;
}

std::string range_in_words(const Allowed& allowed) {
  if (allowed.most < DBL_MAX) return fmt::format(" from {} to {}", allowed.least, allowed.most);
  return allowed.least > -DBL_MAX ? fmt::format(" of at least {}", allowed.least) : "";
}

}  // namespace

void Option::refuse(const Json& value, const std::string& remedy) const {
  const std::string shown = value.is_string() ? "'" + excerpt(value.get<std::string>()) + "'"
                            : value.is_number_float() && type != Type::kWhole
                                ? fmt::format("{}", value.get<double>())
                                : excerpt(to_text(value));
  throw UsageError({}, fmt::format("{} cannot be {}", name.empty() ? option(id) : name, shown), remedy);
}

std::size_t Option::place_of_choice(const Json& value) const {
  return std::ranges::find(allowed.choices, value.get<std::string>()) - allowed.choices.begin();
}

Json Option::checked_number(const Json& given, bool is_typed) const {
  if (allowed.is_size && !given.is_number_integer()) {
    return parse_bytes(given.is_string() ? given.get<std::string>() : to_text(given),
                       name.empty() ? option(id) : name);
  }
  Json value = is_typed ? typed_number(given) : given;
  const bool fits = type == Type::kNumber ? value.is_number()
                    : value.is_number_unsigned()
                        ? value.get<std::uint64_t>() <= whole_range_.second
                        : value.is_number_integer() && value.get<std::int64_t>() >= whole_range_.first &&
                              std::cmp_less_equal(value.get<std::int64_t>(), whole_range_.second);
  if (fits && value.get<double>() >= allowed.least && value.get<double>() <= allowed.most) return value;
  const bool lacks_only_range = !fits && value.is_number_integer() && range_in_words(allowed).empty();
  refuse(given, lacks_only_range ? fmt::format("give a whole number from {} to {}", whole_range_.first,
                                               whole_range_.second)
                                 : fmt::format("give a {}number{}", type == Type::kWhole ? "whole " : "",
                                               range_in_words(allowed)));
}

Json Option::checked_item(const Json& given, bool is_typed) const {
  if (type == Type::kWhole || type == Type::kNumber) return checked_number(given, is_typed);
  if (type == Type::kStructure)
    return is_typed ? json_from_yaml(given, name.empty() ? option(id) : name) : given;
  if (type == Type::kBool) {
    if (given.is_boolean()) return given;
    const std::string word = is_typed ? lower_case(given.get<std::string>()) : "";
    if (word != "true" && word != "false") refuse(given, "give true or false");
    return word == "true";
  }
  if (!given.is_string()) {
    refuse(given, !allowed.choices.empty()
                      ? fmt::format("give one of '{}'", fmt::join(allowed.choices, "', '"))
                  : type == Type::kPath ? "give a path"
                                        : "give one string");
  }
  if (!allowed.choices.empty() && place_of_choice(given) == allowed.choices.size())
    refuse(given, suggest(given.get<std::string>(), allowed.choices));
  return given;
}

Json Option::checked(const Json& value, bool is_typed) const {
  if (value.is_null() || (form == Form::kPair && value == Json::array())) return {};
  if (form == Form::kOne) return checked_item(value, is_typed);
  if (form == Form::kMap && !value.is_object()) refuse(value, "give a value for each name");
  Json items = form == Form::kMap || value.is_array() ? value : Json::array({value});
  for (Json& item : items) item = checked_item(item, is_typed);
  if (form == Form::kPair && (items.size() != 2 || items[1] < items[0]))
    refuse(items, "give two numbers, the least and the most");
  return items;
}

void Option::set_text(std::string_view text) const {
  set_texts(form == Form::kOne || form == Form::kMap ? std::vector{std::string(text)} : items_of_list(text));
}

void Option::set_texts(std::span<const std::string> items) const {
  Json value = form == Form::kMap ? Json::object() : Json::array();
  for (const std::string& item : items) {
    const std::size_t sign = item.find('=');
    if (form != Form::kMap) {
      value.push_back(item);
    } else if (sign == 0 || sign == std::string::npos || sign + 1 == item.size()) {
      refuse(item, "write it like NAME=VALUE");
    } else if (!value.emplace(item.substr(0, sign), item.substr(sign + 1)).second) {
      refuse(item, "that name is given twice; give each its own");
    }
  }
  put_(*this, checked(form == Form::kOne ? value.at(0) : value, true));
}

OptionTable operator+(OptionTable table, const OptionTable& more) {
  table.insert(table.end(), more.begin(), more.end());
  return table;
}

OptionTable without(OptionTable table, std::initializer_list<std::string_view> ids) {
  std::erase_if(table, [&](const Option& row) { return std::ranges::count(ids, row.id) > 0; });
  return table;
}

const Option& option_in(const OptionTable& table, std::string_view id) {
  std::vector<std::string> known;
  for (const Option& row : table) {
    if (known.emplace_back(row.id) == id) return row;
  }
  throw UsageError({}, fmt::format("there is no option '{}'", excerpt(id)), suggest(id, known));
}

void read_options(const OptionTable& table, const Json& object) {
  if (!object.is_object()) throw UsageError({}, "the options are not an object", "give them by name");
  for (const auto& [id, value] : object.items()) {
    if (const Option& row = option_in(table, id); !value.is_null()) row.set(value);
  }
}

Json to_json(const OptionTable& table) {
  Json object = Json::object();
  for (const Option& row : table) object[row.id] = row.get();
  return object;
}

OptionTable changed_options(OptionTable table, const Json& defaults) {
  std::erase_if(table, [&](const Option& row) { return row.get() == defaults.at(row.id); });
  return table;
}

}  // namespace shardwave
