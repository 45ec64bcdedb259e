#include "shardwave/dataio/columns/name_pattern.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <optional>
#include <utility>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/parse_whole.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/table/nested_fields.h"

namespace shardwave {
namespace {

constexpr std::string_view kRow = "row";
constexpr std::string_view kStrip = "strip=";
constexpr std::string_view kFirst = "first=";

/// Removes from `text`, and returns, what precedes the first `separator`.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view first = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(first.size() + 1, text.size()));
  return first;
}

/// Empty for an unknown filter.
std::optional<std::string> filtered(const std::string& value, std::string_view filter) {
  using Path = std::filesystem::path;
  if (filter == "name") return Path(value).filename();
  if (filter == "stem") return Path(value).stem();
  if (filter == "nosuffix") return Path(value).replace_extension();
  if (filter == "folder") return Path(value).has_parent_path() ? Path(value).parent_path() : ".";
  if (filter.starts_with(kFirst)) {
    const std::optional<std::size_t> count = parse_whole<std::size_t>(filter.substr(kFirst.size()));
    if (!count || *count == 0) return std::nullopt;
    // Characters, and not the bytes of UTF-8.
    std::size_t seen = 0;
    const auto is_beyond = [&](unsigned char c) { return (c & 0xC0U) != 0x80 && ++seen > *count; };
    return std::string(value.begin(), std::ranges::find_if(value, is_beyond));
  }
  if (!filter.starts_with(kStrip)) return std::nullopt;
  for (filter.remove_prefix(kStrip.size()); !filter.empty();) {
    const std::string_view prefix = take_until(filter, ',');
    if (value.starts_with(prefix)) return value.substr(prefix.size());
  }
  return value;
}

/// Empty for a value that cannot be part of a name.
std::string name_text(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  // pandas writes integers as 7.0 when their column has a gap.
  if (value.is_number_float())
    return std::isfinite(value.get<double>()) ? fmt::format("{}", value.get<double>()) : "";
  return value.is_number() ? to_text(value) : "";
}

std::string zero_padded(std::string value, std::size_t width) {
  return value.insert(0, width - std::min(width, value.size()), '0');
}

}  // namespace

NamePattern::NamePattern(const std::string& pattern) : pattern_(pattern), file_part_(pattern) {
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const char letter = pattern[i];
    if (letter != '{' && letter != '}' && letter != '#') {
      after_ += letter;
    } else if (pattern[i + 1] == letter) {
      after_ += pattern[i++];
    } else if (letter == '#') {
      file_part_.resize(i);
      member_ = pattern.substr(i + 1);
      if (member_.empty() || member_.find('{') != std::string::npos)
        refuse("needs a fixed name after its '#'", "write it like {id}.npz#mean, or ## for a plain #");
      break;
    } else {
      const std::size_t end = pattern.find_first_of("{}", i + 1);
      if (letter == '}' || end == std::string::npos || pattern[end] == '{')
        refuse("has a brace without its partner", "write a field as {id}, and a plain brace twice");
      slots_.push_back(parse_slot(std::string_view(pattern).substr(i + 1, end - i - 1)));
      slots_.back().before = std::exchange(after_, {});
      i = end;
    }
  }
}

NamePattern::Slot NamePattern::parse_slot(std::string_view text) const {
  constexpr std::size_t kMaxWidth = 64;
  Slot slot;
  std::string_view format = take_until(text, '|');
  slot.field = trimmed(take_until(format, ':'));
  if (slot.field.empty()) refuse("has braces that name no field", "write {row} or a field such as {id}");
  if (!format.empty()) {
    const auto width =
        parse_whole<std::size_t>(format.substr(0, format.size() - (format.ends_with('d') ? 1 : 0)));
    if (!format.starts_with('0') || !width || *width > kMaxWidth)
      refuse(fmt::format("has the unknown format '{}'", format), "pad with zeros like {row:06}");
    slot.width = *width;
  }
  while (!text.empty()) {
    const std::string& filter = slot.filters.emplace_back(trimmed(take_until(text, '|')));
    if (!filtered("", filter)) {
      refuse(fmt::format("has the unknown filter '{}'", filter),
             "use name, stem, nosuffix, folder, first=COUNT or strip=PREFIX,PREFIX");
    }
  }
  return slot;
}

void NamePattern::refuse(const std::string& finding, const std::string& remedy) const {
  throw UsageError({}, fmt::format("the pattern '{}' {}", pattern_, finding), remedy);
}

bool NamePattern::uses_fields() const {
  return std::ranges::any_of(slots_, [](const Slot& slot) { return slot.field != kRow; });
}

void NamePattern::check_fields(const Metas& metas) const {
  std::vector<std::string> names{std::string(kRow)};
  for (FieldSummary& field : metas.fields()) names.push_back(std::move(field.name));
  for (const Slot& slot : slots_) {
    const auto leads_to_field = [&](const std::string& name) { return leads_into(slot.field, name); };
    if (metas.rows() > 0 && std::ranges::none_of(names, leads_to_field))
      refuse(fmt::format("names the field '{}', which no row has", slot.field), suggest(slot.field, names));
  }
}

std::string NamePattern::file_of(const Metas& metas, std::uint64_t row) const {
  const Json fields = uses_fields() ? metas.row(row) : Json();
  std::string name;
  for (const Slot& slot : slots_) {
    std::string value = slot.field == kRow ? std::to_string(metas.row_with_skipped(row))
                                           : name_text(value_at(fields, slot.field));
    if (value.empty()) {
      throw DataError(
          metas.place(row),
          fmt::format("has no text or number in '{}', which the pattern '{}' needs", slot.field, pattern_),
          "fill it in or remove the row");
    }
    std::size_t width = slot.width;
    for (const std::string& filter : slot.filters) {
      // Its characters are those of the padded number.
      if (filter.starts_with(kFirst)) value = zero_padded(std::move(value), std::exchange(width, 0));
      value = filtered(value, filter).value();
    }
    // A pattern that starts with a field takes the row's word for where the file is.
    if (!slots_.front().before.empty() && ("/" + value + "/").find("/../") != std::string::npos) {
      throw DataError(
          metas.place(row),
          fmt::format("'{}' would lead out of the folder of the pattern '{}'", excerpt(value), pattern_),
          fmt::format("take the '..' out of '{}'", slot.field));
    }
    name += slot.before;
    name += zero_padded(std::move(value), width);
  }
  return name + after_;
}

}  // namespace shardwave
