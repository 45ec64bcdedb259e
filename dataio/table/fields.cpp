#include "shardwave/dataio/table/fields.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <span>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/table/nested_fields.h"

namespace shardwave {
namespace {

using Names = std::span<const std::string_view>;

constexpr auto kPathNames = std::to_array<std::string_view>(
    {"audio_filepath", "audio_path", "audio_filename", "audio_file", "wav_path", "wav_filename", "wav_file",
     "wav", "path", "filepath", "audio", "filename", "file", "fname"});
constexpr auto kOffsetNames =
    std::to_array<std::string_view>({"offset", "offset_s", "offset_sec", "offset_seconds", "start", "start_s",
                                     "start_sec", "start_seconds", "start_time", "offset_ms", "start_ms"});
constexpr auto kDurationNames = std::to_array<std::string_view>(
    {"duration", "duration_s", "duration_sec", "duration_seconds", "dur", "duration_ms"});
constexpr auto kEndNames =
    std::to_array<std::string_view>({"end", "end_s", "end_sec", "end_seconds", "end_time", "end_ms", "stop",
                                     "stop_s", "stop_sec", "stop_seconds", "stop_time", "stop_ms"});
constexpr auto kTextNames =
    std::to_array<std::string_view>({"text", "transcript", "transcription", "sentence", "caption",
                                     "normalized_text", "prompt", "description"});
constexpr auto kOtherNames =
    std::to_array<std::string_view>({"id", "key", "label", "speaker", "split", "trace_name"});

/// By FieldRole, then the rest.
constexpr std::array<Names, 6> kUsualNames{kPathNames, kOffsetNames, kDurationNames,
                                           kEndNames,  kTextNames,   kOtherNames};

std::string folded(std::string_view name) {
  std::string result = lower_case(name);
  std::erase_if(result, [](char c) { return std::string_view(" _-()[]").find(c) != std::string_view::npos; });
  return result;
}

/// The exact spelling first.
std::vector<std::string> spellings_of(std::string_view name, const std::vector<FieldSummary>& fields) {
  const std::string wanted = folded(name);
  std::vector<std::string> found;
  for (const FieldSummary& field : fields) {
    if (folded(field.name) == wanted)
      found.insert(field.name == name ? found.begin() : found.end(), field.name);
  }
  return found;
}

/// Most rows have what any has, so a few spread ones are tried before all.
bool any_row_has(const Metas& metas, const std::string& name) {
  const FieldPicker picker(metas, {name});
  for (const std::uint64_t count : {std::min<std::uint64_t>(metas.rows(), 64), metas.rows()}) {
    for (std::uint64_t i = 0; i < count; ++i) {
      try {
        if (!picker.pick(i * (metas.rows() / count))[0].is_null()) return true;
      } catch (const DataError&) {
        continue;  // Reading the row reports it.
      }
    }
  }
  return false;
}

bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

/// Whether `whole` is digits with `mark` before each group of three.
bool is_grouped(std::string_view whole, char mark) {
  if (whole.starts_with('-') || whole.starts_with('+')) whole.remove_prefix(1);
  while (whole.size() > 4 && whole[whole.size() - 4] == mark && is_digits(whole.substr(whole.size() - 3))) {
    whole.remove_suffix(4);
  }
  return whole.size() <= 3 && is_digits(whole) && whole.front() != '0';
}

/// Removes a quoted string or a number, and the comma after it. numpy prints lists without commas.
std::optional<std::string> take_python_item(std::string_view& rest) {
  std::string item;
  std::size_t end = 1;
  if (const char quote = rest.front(); quote == '\'' || quote == '"') {
    for (; end < rest.size() && rest[end] != quote; ++end) {
      if (rest[end] == '\\' && end + 1 < rest.size()) ++end;
      item += rest[end];
    }
    if (end++ == rest.size()) return std::nullopt;
  } else {
    end = std::min(rest.find_first_of(", "), rest.size());
    item = rest.substr(0, end);
    if (!parse_number(item)) return std::nullopt;
  }
  rest = trimmed(rest.substr(end));
  if (rest.starts_with(',')) rest = trimmed(rest.substr(1));
  return item;
}

}  // namespace

bool counts_milliseconds(std::string_view name) {
  const std::string lower = lower_case(trimmed(name));
  return lower.ends_with("_ms") || lower.ends_with(" ms") || lower.ends_with("-ms") ||
         lower.ends_with("(ms)") || lower.ends_with("[ms]") || name.ends_with("Ms") ||
         (lower.ends_with("ms") && is_usual_name(name));
}

std::vector<std::string> field_names(const Metas& metas) {
  std::vector<std::string> names;
  for (FieldSummary& field : metas.fields()) names.push_back(std::move(field.name));
  return names;
}

std::optional<std::string> find_field(const Metas& metas, std::string_view name) {
  const std::vector<FieldSummary> fields = metas.fields();
  for (std::size_t end = name.size(); end != std::string_view::npos;
       end = end > 1 ? name.find_last_of(".[", end - 1) : std::string_view::npos) {
    const std::vector<std::string> found = spellings_of(name.substr(0, end), fields);
    if (found.empty()) continue;
    if (end == name.size()) return found.front();
    // Brackets do not count in a spelling, so "a[]" would pass for "a".
    if (name.substr(0, end).ends_with(']') && !found.front().ends_with(']')) continue;
    std::string nested = fmt::format("{}{}", found.front(), name.substr(end));
    if (any_row_has(metas, nested)) return nested;
  }
  return std::nullopt;
}

std::string suggest_field(const Metas& metas, std::string_view name) {
  std::vector<std::string> names = field_names(metas);
  if (metas.rows() > 0 && name.find_first_of(".[") != std::string_view::npos)
    std::ranges::move(nested_names(metas.row(0)), std::back_inserter(names));
  return suggest(name, names);
}

std::vector<std::string> fields_for(FieldRole role, const std::string& named, const Metas& metas,
                                    const std::string& file) {
  if (named.empty()) {
    const std::vector<FieldSummary> fields = metas.fields();
    std::vector<std::string> names;
    for (const std::string_view usual : kUsualNames.at(static_cast<std::size_t>(role))) {
      std::ranges::move(spellings_of(usual, fields), std::back_inserter(names));
    }
    return names;
  }
  if (const std::optional<std::string> found = find_field(metas, named)) return {*found};
  if (named == kNoField) return {};
  throw UsageError({.file = file}, fmt::format("has no field '{}'", named), suggest_field(metas, named));
}

bool may_serve(FieldRole role, const std::string& named, std::string_view field) {
  static const auto usual = [] {
    std::array<std::vector<std::string>, kUsualNames.size()> by_role;
    for (std::size_t i = 0; i < by_role.size(); ++i)
      std::ranges::transform(kUsualNames.at(i), std::back_inserter(by_role.at(i)), folded);
    return by_role;
  }();
  if (!named.empty()) return folded(named) == folded(field);
  return std::ranges::count(usual.at(static_cast<std::size_t>(role)), folded(field)) > 0;
}

bool is_usual_name(std::string_view name) {
  static const std::vector<std::string> usual = [] {
    std::vector<std::string> all;
    for (const Names names : kUsualNames) std::ranges::transform(names, std::back_inserter(all), folded);
    return all;
  }();
  return std::ranges::find(usual, folded(name)) != usual.end();
}

bool is_recipe_text_name(std::string_view name) { return std::ranges::count(kRecipeTextNames, name) > 0; }

bool is_id_name(std::string_view name) {
  constexpr auto kEndings = std::to_array<std::string_view>({"id", "name", "key", "stem"});
  constexpr auto kOthers =
      std::to_array<std::string_view>({"speaker", "spk", "client", "user", "author", "artist", "album",
                                       "class", "label", "category", "genre", "lang", "split", "licen"});
  const std::string plain = folded(name);
  const auto ends_it = [&](std::string_view ending) { return plain.ends_with(ending); };
  const auto is_in_it = [&](std::string_view word) { return plain.find(word) != std::string::npos; };
  return (std::ranges::any_of(kEndings, ends_it) || plain == "utt" || plain == "utterance" ||
          plain == "clip") &&
         std::ranges::none_of(kOthers, is_in_it);
}

std::optional<double> parse_local_number(std::string_view text) {
  text = trimmed(text);
  if (text.find(',') == std::string_view::npos) return parse_number(text);
  const std::size_t point = text.find_last_of(".,");
  const char grouping = text[point] == ',' ? '.' : ',';
  std::string whole(text.substr(0, point));
  if (whole.find(grouping) != std::string::npos && !is_grouped(whole, grouping)) return std::nullopt;
  std::erase(whole, grouping);
  return parse_number(fmt::format("{}.{}", whole, text.substr(point + 1)));
}

bool has_ambiguous_comma(std::string_view text) {
  return std::ranges::count(text, ',') == 1 && is_grouped(trimmed(text), ',');
}

std::optional<double> number_in(const Json& value, std::string_view name, const Metas& metas,
                                std::uint64_t row) {
  if (value.is_null()) return std::nullopt;
  std::optional<double> number;
  if (value.is_number()) number = value.get<double>();
  if (value.is_string()) {
    const std::string_view text = trimmed(value.get_ref<const std::string&>());
    if (text.empty()) return std::nullopt;
    if (has_ambiguous_comma(text) && !metas.has_decimal_commas()) {
      throw DataError(metas.place(row),
                      fmt::format("'{}' is {}, where the comma could mark decimals or thousands", name, text),
                      "write it with a decimal point and no comma");
    }
    number = parse_local_number(text);
  }
  if (number && std::isfinite(*number)) return number;
  const std::string shown = !number ? excerpt(to_text(value)) : (std::isnan(*number) ? "NaN" : "infinite");
  const std::optional<std::string> numbers =
      number ? std::nullopt : find_field(metas, fmt::format("{}_index", name));
  throw DataError(metas.place(row), fmt::format("'{}' is {}", name, shown),
                  numbers ? fmt::format("take the numbers of these names from '{}'", *numbers)
                          : "write a finite number, or leave it out");
}

std::string plain_text(const Json& value) {
  return value.is_string() ? value.get<std::string>() : to_text(value);
}

std::optional<std::vector<std::string>> items_of_list(const Json& value) {
  std::vector<std::string> items;
  if (value.is_array()) {
    std::ranges::transform(value, std::back_inserter(items), plain_text);
    return items;
  }
  std::string_view rest = value.is_string() ? trimmed(value.get_ref<const std::string&>()) : "";
  if (!rest.starts_with('[') || !rest.ends_with(']')) return std::nullopt;
  if (const Json parsed = rest.starts_with("[\"") && rest.find('[', 1) == std::string_view::npos
                              ? Json::parse(rest, nullptr, false)
                              : Json();
      parsed.is_array())
    return items_of_list(parsed);
  rest = trimmed(rest.substr(1, rest.size() - 2));
  while (!rest.empty()) {
    std::optional<std::string> item = take_python_item(rest);
    if (!item) return std::nullopt;
    items.push_back(std::move(*item));
  }
  return items;
}

bool is_missing_value(const Json& value) {
  return value.is_null() || (value.is_number_float() && std::isnan(value.get<double>()));
}

Json pick_among(const Json& row, std::span<const std::string> names) {
  Json values = Json::array();
  for (const std::string& name : names) values.push_back(value_at(row, name));
  return values;
}

}  // namespace shardwave
