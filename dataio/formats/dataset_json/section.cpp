#include "shardwave/dataio/formats/dataset_json/section.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/limits.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/table/fields.h"

namespace shardwave {
namespace {

std::optional<std::int64_t> whole_number(const Json& value, std::int64_t least) {
  const std::optional<double> number = parse_number(plain_text(value));
  if (!number || !(*number >= static_cast<double>(least) && *number < 0x1p53) ||
      *number != std::floor(*number))
    return std::nullopt;
  return static_cast<std::int64_t>(*number);
}

}  // namespace

std::vector<std::string> Section::keys() const {
  std::vector<std::string> keys;
  for (const auto& item : json_->items()) keys.push_back(item.key());
  return keys;
}

bool Section::has(const std::string& key) const {
  const auto found = json_->find(key);
  return found != json_->end() && !found->is_null();
}

void Section::allow(const std::vector<std::string>& known) const {
  for (const std::string& key : keys()) {
    if (std::ranges::find(known, key) == known.end())
      refuse(key, "is not a known key", suggest(excerpt(key), known));
  }
}

const Json& Section::value(const std::string& key) const {
  if (!has(key)) refuse(key, "is missing", "add it");
  return json_->at(key);
}

Section Section::section(const std::string& key) const {
  if (!value(key).is_object()) refuse_value(key, "write an object, in braces");
  return {value(key), file_, prefix_ + excerpt(key) + '.'};
}

std::string Section::text(const std::string& key) const {
  if (!value(key).is_string()) refuse_value(key, "write text, in quotes");
  std::string text = value(key);
  if (text.find('\0') != std::string::npos) refuse_value(key, "remove the zero character");
  return text;
}

std::size_t Section::choice(const std::string& key, const std::vector<std::string>& choices) const {
  const std::string chosen = lower_case(trimmed(text(key)));
  const auto found = std::ranges::find(choices, chosen);
  if (found == choices.end()) refuse_value(key, suggest(excerpt(chosen), choices));
  return found - choices.begin();
}

std::int64_t Section::integer(const std::string& key, std::int64_t least) const {
  const std::optional<std::int64_t> number = whole_number(value(key), least);
  if (!number) refuse_value(key, fmt::format("write a whole number from {} on", least));
  return *number;
}

Shape Section::shape(const std::string& key) const {
  if (!value(key).is_array()) return {integer(key, 1)};
  Shape shape;
  for (const Json& item : value(key)) {
    const std::optional<std::int64_t> length = whole_number(item, 1);
    if (!length || shape.size() == kMaxArrayAxes)
      refuse_value(key, "write the lengths of one row, like [3000, 128]");
    shape.push_back(*length);
  }
  return shape;
}

std::string Section::field_of(const Metas& metas, const std::string& key) const {
  if (const std::optional<std::string> field = find_field(metas, text(key))) return *field;
  refuse(key, fmt::format("names '{}', which is not a field of the metas", excerpt(text(key))),
         suggest(excerpt(text(key)), field_names(metas)));
}

bool Section::flag(const std::string& key) const {
  const std::string word = has(key) ? lower_case(trimmed(plain_text(value(key)))) : "false";
  if (word != "true" && word != "1" && word != "false" && word != "0")
    refuse_value(key, "write true or false");
  return word == "true" || word == "1";
}

void Section::refuse_value(const std::string& key, const std::string& remedy) const {
  refuse(key, "cannot be " + excerpt(to_text(value(key))), remedy);
}

void Section::refuse(const std::string& key, const std::string& finding, const std::string& remedy) const {
  throw DataError({.file = file_}, fmt::format("'{}{}' {}", prefix_, excerpt(key), finding), remedy);
}

}  // namespace shardwave
