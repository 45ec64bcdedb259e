#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/options/option.h"
#include "shardwave/sharder/python/model_name.h"
#include "shardwave/trainer/config/config_file.h"

namespace shardwave {

/// Both ends are allowed.
template <class Number>
struct Bounds {
  Number low = 0;
  Number high = std::numeric_limits<Number>::max();

  Allowed allowed() const {
    return {static_cast<double>(low), high == Bounds().high ? DBL_MAX : static_cast<double>(high)};
  }
};

/// Gives config values their types. Asking for a key is what makes it known, so no list of keys can fall out
/// of step with the code. A wrong value reads as its default, and finish() reports it.
class Settings {
 public:
  /// A relative path of `file` that leads nowhere from here is tried from `origin`, where its run was
  /// started.
  Settings(std::string file, std::vector<ConfigEntry> entries, std::filesystem::path origin = {});

  /// Defaults, as on the command line, that replace those of whoever reads these keys later.
  void prefer(const std::map<std::string, std::string>& defaults);
  /// Whether the user gave the key a value.
  bool is_given(const std::string& key) const;
  /// Whether the user has emptied the key on the command line. A run's own config has null for all that is
  /// unset.
  bool is_cleared(const std::string& key) const;
  bool is_on_command_line(const std::string& key) const;
  /// Drops what the file says of the key, so that a preferred value holds.
  void forget_in_file(const std::string& key);
  /// Says that the file is a checkpoint or an export, which anyone may have made.
  void distrust_file() { is_stored_ = true; }
  bool is_list(const std::string& key) const {
    return is_given(key) && find(key)->kind == ConfigEntry::Kind::kList;
  }
  /// The sections directly inside `section`, for those that the user names.
  std::vector<std::string> sections_in(const std::string& section) const;
  /// Makes the keys known that `read` asks for, and ignores what it finds.
  void learn_keys(const std::function<void(Settings&)>& read);

  /// Reads each option of `table` from the key `prefix` + its id. If it `inherits`, one that is not given
  /// stays as it is, and is resolved as unset.
  void read(const std::string& prefix, const OptionTable& table, bool inherits = false);
  /// Lets these keys stand, although nothing reads them.
  void tolerate(const std::string& prefix, std::initializer_list<const char*> ids);

  template <class Number>
  Number number(const std::string& key, Number fallback, Bounds<Number> bounds = {}) {
    return value_of(key, fallback, bounds.allowed());
  }
  template <class Number>
  std::optional<Number> optional_number(const std::string& key, Bounds<Number> bounds) {
    return value_of(key, std::optional<Number>(), bounds.allowed());
  }
  template <class Number>
  std::vector<Number> numbers(const std::string& key, std::vector<Number> fallback, Bounds<Number> bounds) {
    return value_of(key, std::move(fallback), bounds.allowed());
  }

  bool flag(const std::string& key, bool fallback) { return value_of(key, fallback); }
  std::vector<std::string> texts(const std::string& key, std::vector<std::string> fallback = {}) {
    return value_of(key, std::move(fallback));
  }
  std::string text(const std::string& key, const std::string& fallback) { return value_of(key, fallback); }
  std::optional<std::string> optional_text(const std::string& key) {
    return value_of(key, std::optional<std::string>());
  }
  /// The first of `choices` is the default.
  std::string choice(const std::string& key, const std::vector<std::string>& choices) {
    return value_of(key, choices.front(), {.choices = choices});
  }
  /// `names` are in the order of the enumerators.
  template <class Enum>
  Enum one_of(const std::string& key, const std::vector<std::string>& names) {
    return value_of(key, Enum(), {.choices = names});
  }
  /// Empty if unset. A leading "~/" is the home folder.
  std::filesystem::path path(const std::string& key);
  /// A path like that, or the name of a pretrained model.
  ModelName model(const std::string& key);
  std::vector<ModelName> models(const std::string& key);

  /// `example` is a value to show in the message.
  void require(const std::string& key, const std::string& example);
  /// For a rule that spans keys. The message starts with `key` and goes on with `finding`.
  void check(bool holds, const std::string& key, const std::string& finding, const std::string& remedy);

  /// Throws one UsageError: for an unknown key if there is one, since it may be the cause of the other
  /// faults; else for the first wrong value; else for the first missing one.
  void finish() const;

  /// Every key that was asked for, by its dotted name, with the value in effect.
  const Json& resolved() const { return resolved_; }
  /// What path() has given, by key.
  const std::map<std::string, std::filesystem::path>& paths() const { return paths_; }

 private:
  std::filesystem::path located(const std::string& key, const std::string& value) const;
  ModelName model_named(const std::string& key, const std::string& value) const;
  bool is_from_user(const ConfigEntry& entry) const { return !is_stored_ || entry.place.file != file_; }
  const ConfigEntry* find(const std::string& key) const;
  void read_one(const std::string& key, Option row, bool inherits = false);
  void read_names(const std::string& key, const Option& row);

  template <class Value>
  Value value_of(const std::string& key, Value value, Allowed allowed = {}) {
    read_one(key, {value, "", "", std::move(allowed)});
    return value;
  }

  std::string file_;
  std::vector<ConfigEntry> entries_;
  std::filesystem::path origin_;
  bool is_stored_ = false;
  std::vector<ConfigEntry> preferred_;
  std::vector<std::string> tolerated_;
  Json resolved_ = Json::object();
  std::map<std::string, std::filesystem::path> paths_;
  std::optional<UsageError> wrong_;
  std::optional<UsageError> missing_;
};

/// {"a.b": 1} as {"a": {"b": 1}}.
Json nest_sections(const Json& dotted);

}  // namespace shardwave
