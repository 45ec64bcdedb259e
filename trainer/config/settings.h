#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/core/json.h"
#include "shardwave/trainer/config/config_file.h"

namespace shardwave {

/// Both ends are allowed.
template <class Number>
struct Bounds {
  Number low = 0;
  Number high = std::numeric_limits<Number>::max();
};

/// Gives config values their types. Asking for a key is what makes it known, so no list of keys can fall out
/// of step with the code. A wrong value reads as its default, and finish() reports it. `Number` is
/// std::int64_t or double.
class Settings {
 public:
  Settings(std::string file, std::vector<ConfigEntry> entries);

  template <class Number>
  Number number(const std::string& key, Number fallback, Bounds<Number> bounds = {});
  template <class Number>
  std::optional<Number> optional_number(const std::string& key, Bounds<Number> bounds);
  template <class Number>
  std::vector<Number> numbers(const std::string& key, std::vector<Number> fallback, Bounds<Number> bounds);

  std::string text(const std::string& key, const std::string& fallback);
  std::optional<std::string> optional_text(const std::string& key);
  /// The first of `choices` is the default.
  std::string choice(const std::string& key, const std::vector<std::string>& choices);
  /// Empty if unset. A leading "~/" is the home folder.
  std::filesystem::path path(const std::string& key);

  /// `example` is a value to show in the message.
  void require(const std::string& key, const std::string& example);
  /// For a rule that spans keys. The message starts with `key` and goes on with `finding`.
  void check(bool holds, const std::string& key, const std::string& finding, const std::string& remedy);

  /// Throws one UsageError: for an unknown key if there is one, since it may be the cause of the other
  /// faults; else for the first wrong value; else for the first missing one.
  void finish() const;

  /// Every key that was asked for, by its dotted name, with the value in effect.
  const Json& resolved() const { return resolved_; }

 private:
  const ConfigEntry* find(const std::string& key) const;
  std::optional<std::string> scalar(const std::string& key, bool may_be_empty);
  template <class Number>
  std::optional<Number> convert(const std::string& key, const std::string& text, Bounds<Number> bounds);

  std::string file_;
  std::vector<ConfigEntry> entries_;
  Json resolved_ = Json::object();
  std::optional<UsageError> wrong_;
  std::optional<UsageError> missing_;
};

/// {"a.b": 1} as {"a": {"b": 1}}.
Json nest_sections(const Json& dotted);

}  // namespace shardwave
