#include "shardwave/trainer/config/settings.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>

#include "shardwave/dataio/core/text.h"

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

Settings::Settings(std::string file, std::vector<ConfigEntry> entries)
    : file_(std::move(file)), entries_(std::move(entries)) {}

const ConfigEntry* Settings::find(const std::string& key) const {
  const auto found = std::ranges::find(entries_, key, &ConfigEntry::key);
  return found == entries_.end() ? nullptr : &*found;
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
  const ConfigEntry* entry = find(key);
  if (entry == nullptr) return fallback;
  check(entry->kind != Kind::kEmpty, key, "has no value", "give a list; the empty one is []");
  std::vector<Number> values;
  for (const std::string& item : entry->kind == Kind::kList ? entry->items : split_list(entry->text)) {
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
template std::vector<std::int64_t> Settings::numbers(const std::string&, std::vector<std::int64_t>,
                                                     Bounds<std::int64_t>);
template std::vector<double> Settings::numbers(const std::string&, std::vector<double>, Bounds<double>);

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

std::filesystem::path Settings::path(const std::string& key) {
  const std::string value = optional_text(key).value_or("");
  // Shells leave the tilde of data.source=~/audio alone.
  const char* home = std::getenv("HOME");
  return home != nullptr && value.starts_with("~/") ? home + value.substr(1) : value;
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
