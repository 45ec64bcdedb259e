#include "shardwave/trainer/config/settings.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>

#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/io/paths.h"

namespace shardwave {
namespace {

using Kind = ConfigEntry::Kind;

/// Takes 100_000 and 1e5 for 100000.
template <class Number>
std::optional<Number> parse(std::string text) {
  std::erase(text, '_');
  if constexpr (std::is_integral_v<Number>) {
    Number whole = 0;
    const auto [end, code] = std::from_chars(text.data(), text.data() + text.size(), whole);
    if (code == std::errc() && end == text.data() + text.size()) return whole;
  }
  const std::optional<double> value = parse_number(text);
  if (!value || !std::isfinite(*value)) return std::nullopt;
  if (std::is_integral_v<Number> && (*value != std::floor(*value) || std::abs(*value) > 0x1p53))
    return std::nullopt;
  return static_cast<Number>(*value);
}

/// "[2, 4]" or "2,4", as a list arrives from the command line.
std::vector<std::string> split_list(std::string_view text) {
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

}  // namespace

Settings::Settings(std::string file, std::vector<ConfigEntry> entries, std::filesystem::path origin)
    : file_(std::move(file)), entries_(std::move(entries)), origin_(std::move(origin)) {}

void Settings::prefer(const std::map<std::string, std::string>& defaults) {
  for (const auto& [key, text] : defaults) {
    std::erase_if(preferred_, [&name = key](const ConfigEntry& entry) { return entry.key == name; });
    preferred_.push_back({.key = key,
                          .place = {.file = file_},
                          .kind = text.empty() ? Kind::kEmpty : Kind::kScalar,
                          .text = text});
  }
}

bool Settings::is_given(const std::string& key) const {
  const auto found = std::ranges::find(entries_, key, &ConfigEntry::key);
  return found != entries_.end() && found->kind != Kind::kEmpty;
}

std::vector<std::string> Settings::sections_in(const std::string& section) const {
  std::vector<std::string> names;
  const std::size_t start = section.size() + 1;
  for (const ConfigEntry& entry : entries_) {
    const std::size_t end = entry.key.find('.', start);
    if (!entry.key.starts_with(section + ".") || end == std::string::npos) continue;
    std::string name = entry.key.substr(start, end - start);
    if (std::ranges::find(names, name) == names.end()) names.push_back(std::move(name));
  }
  return names;
}

void Settings::learn_keys(const std::function<void(Settings&)>& read) {
  Settings probe = *this;
  read(probe);
  resolved_ = probe.resolved_;
}

const ConfigEntry* Settings::find(const std::string& key) const {
  for (const auto* entries : {&entries_, &preferred_}) {
    const auto found = std::ranges::find(*entries, key, &ConfigEntry::key);
    if (found != entries->end()) return &*found;
  }
  return nullptr;
}

std::optional<std::vector<std::string>> Settings::list(const std::string& key) {
  const ConfigEntry* entry = find(key);
  if (entry == nullptr) return std::nullopt;
  check(entry->kind != Kind::kEmpty, key, "has no value", "give a list; the empty one is []");
  return entry->kind == Kind::kList ? entry->items : split_list(entry->text);
}

std::optional<std::string> Settings::scalar(const std::string& key, bool may_be_empty) {
  const ConfigEntry* entry = find(key);
  if (entry == nullptr) return std::nullopt;
  check(entry->kind != Kind::kList, key, "is a list", "give one value");
  if (entry->kind == Kind::kScalar && !entry->text.empty()) return entry->text;
  check(may_be_empty, key, "has no value", "give one, or leave the key out to get its default");
  return std::nullopt;
}

template <class Number>
std::optional<Number> Settings::convert(const std::string& key, const std::string& text,
                                        Bounds<Number> bounds) {
  const std::optional<Number> value = parse<Number>(text);
  if (value && *value >= bounds.low && *value <= bounds.high) return value;
  const std::string range = bounds.high == Bounds<Number>().high
                                ? fmt::format("of at least {}", bounds.low)
                                : fmt::format("from {} to {}", bounds.low, bounds.high);
  check(false, key, fmt::format("cannot be '{}'", excerpt(text)),
        fmt::format("give a {}number {}", std::is_integral_v<Number> ? "whole " : "", range));
  return std::nullopt;
}

template <class Number>
Number Settings::number(const std::string& key, Number fallback, Bounds<Number> bounds) {
  const std::optional<std::string> text = scalar(key, false);
  const Number value = text ? convert(key, *text, bounds).value_or(fallback) : fallback;
  resolved_[key] = value;
  return value;
}

template <class Number>
std::optional<Number> Settings::optional_number(const std::string& key, Bounds<Number> bounds) {
  const std::optional<std::string> text = scalar(key, true);
  const std::optional<Number> value = text ? convert(key, *text, bounds) : std::nullopt;
  resolved_[key] = value ? Json(*value) : Json();
  return value;
}

template <class Number>
std::vector<Number> Settings::numbers(const std::string& key, std::vector<Number> fallback,
                                      Bounds<Number> bounds) {
  resolved_[key] = fallback;
  const std::optional<std::vector<std::string>> items = list(key);
  if (!items) return fallback;
  std::vector<Number> values;
  for (const std::string& item : *items) {
    const std::optional<Number> value = convert(key, item, bounds);
    if (!value) return fallback;
    values.push_back(*value);
  }
  resolved_[key] = values;
  return values;
}

template std::int64_t Settings::number(const std::string&, std::int64_t, Bounds<std::int64_t>);
template double Settings::number(const std::string&, double, Bounds<double>);
template std::optional<std::int64_t> Settings::optional_number(const std::string&, Bounds<std::int64_t>);
template std::optional<double> Settings::optional_number(const std::string&, Bounds<double>);
template std::vector<std::int64_t> Settings::numbers(const std::string&, std::vector<std::int64_t>,
                                                     Bounds<std::int64_t>);
template std::vector<double> Settings::numbers(const std::string&, std::vector<double>, Bounds<double>);

bool Settings::flag(const std::string& key, bool fallback) {
  bool value = fallback;
  if (const std::optional<std::string> text = scalar(key, false)) {
    value = *text == "true" || *text == "True";
    check(value || *text == "false" || *text == "False", key, fmt::format("cannot be '{}'", excerpt(*text)),
          "give true or false");
  }
  resolved_[key] = value;
  return value;
}

std::vector<std::string> Settings::texts(const std::string& key, std::vector<std::string> fallback) {
  std::vector<std::string> values = list(key).value_or(std::move(fallback));
  resolved_[key] = Json::array();
  for (const std::string& value : values) resolved_[key].push_back(valid_utf8(value));
  return values;
}

std::string Settings::text(const std::string& key, const std::string& fallback) {
  std::string value = scalar(key, false).value_or(fallback);
  resolved_[key] = valid_utf8(value);
  return value;
}

std::optional<std::string> Settings::optional_text(const std::string& key) {
  std::optional<std::string> value = scalar(key, true);
  resolved_[key] = value ? Json(valid_utf8(*value)) : Json();
  return value;
}

std::string Settings::choice(const std::string& key, const std::vector<std::string>& choices) {
  std::string value = text(key, choices.front());
  if (std::ranges::find(choices, value) != choices.end()) return value;
  check(false, key, fmt::format("'{}' is not supported", excerpt(value)), suggest(value, choices));
  return choices.front();
}

std::filesystem::path Settings::path(const std::string& key) { return paths_[key] = find_path(key); }

std::filesystem::path Settings::find_path(const std::string& key) {
  const std::string value = optional_text(key).value_or("");
  // One with credentials is refused here, before the resolved config is written anywhere.
  if (is_url(value)) return absolute_path(value);
  // Shells leave the tilde of data.source=~/audio alone.
  const char* home = std::getenv("HOME");
  if (home != nullptr && value.starts_with("~/")) return home + value.substr(1);
  std::error_code ignored;
  const bool may_have_moved = !value.empty() && !origin_.empty() && find(key)->place.file == file_;
  return may_have_moved && !std::filesystem::exists(value, ignored) ? origin_ / value
                                                                    : std::filesystem::path(value);
}

void Settings::require(const std::string& key, const std::string& example) {
  if (missing_ || !resolved_.value(key, Json()).is_null()) return;
  missing_.emplace(Place{.file = file_}, fmt::format("the required key '{}' is not set", key),
                   fmt::format("set it there, or add {}={} to the command", key, example));
}

void Settings::check(bool holds, const std::string& key, const std::string& finding,
                     const std::string& remedy) {
  if (holds || wrong_) return;
  const ConfigEntry* entry = find(key);
  wrong_.emplace(entry != nullptr ? entry->place : Place{.file = file_}, fmt::format("{} {}", key, finding),
                 remedy);
}

void Settings::finish() const {
  std::vector<std::string> known;
  for (const auto& item : resolved_.items()) known.push_back(item.key());
  for (const ConfigEntry& entry : entries_) {
    if (resolved_.contains(entry.key)) continue;
    const auto inside =
        std::ranges::find_if(known, [&](const std::string& key) { return key.starts_with(entry.key + "."); });
    if (inside == known.end()) {
      throw UsageError(entry.place, fmt::format("unknown key '{}'", excerpt(entry.key)),
                       suggest(entry.key, known));
    }
    if (entry.kind != Kind::kEmpty) {
      throw UsageError(entry.place, fmt::format("'{}' is a section and takes no value", entry.key),
                       fmt::format("set one of its keys, such as '{}'", *inside));
    }
  }
  if (wrong_) throw UsageError(*wrong_);
  if (missing_) throw UsageError(*missing_);
}

Json nest_sections(const Json& dotted) {
  Json nested = Json::object();
  for (const auto& item : dotted.items()) {
    std::string pointer = "/" + item.key();
    std::ranges::replace(pointer, '.', '/');
    nested[Json::json_pointer(pointer)] = item.value();
  }
  return nested;
}

}  // namespace shardwave
