#include "shardwave/trainer/config/settings.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/io/paths.h"
#include "shardwave/dataio/stores/stores.h"

namespace shardwave {
namespace {

using Kind = ConfigEntry::Kind;

Json with_valid_text(Json value) {
  if (value.is_string()) return valid_utf8(value.get<std::string>());
  if (value.is_structured()) {
    for (Json& item : value) item = with_valid_text(item);
  }
  return value;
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

bool Settings::is_on_command_line(const std::string& key) const {
  const auto found = std::ranges::find(entries_, key, &ConfigEntry::key);
  return found != entries_.end() && found->place.file != file_;
}

bool Settings::is_cleared(const std::string& key) const {
  return is_on_command_line(key) && find(key)->text.empty() && find(key)->items.empty();
}

void Settings::forget_in_file(const std::string& key) {
  std::erase_if(entries_,
                [&](const ConfigEntry& entry) { return entry.key == key && entry.place.file == file_; });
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

void Settings::read(const std::string& prefix, const OptionTable& table, bool inherits) {
  for (const Option& row : table) {
    const std::string key = prefix + row.id;
    if (row.type != Option::Type::kPath) {
      read_one(key, row, inherits);
    } else if (const std::filesystem::path found = path(key); !found.empty()) {
      row.set(found.native());
    }
    if (row.form == Option::Form::kMap) read_names(key, row);
  }
}

void Settings::tolerate(const std::string& prefix, std::initializer_list<const char*> ids) {
  for (const char* id : ids) tolerated_.push_back(prefix + id);
}

void Settings::read_one(const std::string& key, Option row, bool inherits) {
  const ConfigEntry* entry = find(key);
  const bool is_one = row.form == Option::Form::kOne;
  const bool has_value = entry != nullptr && entry->kind != Kind::kEmpty && !(is_one && entry->text.empty());
  const bool may_be_empty = inherits || row.get().is_null() || row.form == Option::Form::kMap;
  check(entry == nullptr || !is_one || entry->kind != Kind::kList, key, "is a list", "give one value");
  check(entry == nullptr || has_value || may_be_empty, key, "has no value",
        is_one ? "give one, or leave the key out to get its default" : "give a list; the empty one is []");
  row.name = key;
  try {
    if (has_value) entry->kind == Kind::kList ? row.set_texts(entry->items) : row.set_text(entry->text);
  } catch (const UsageError& error) {
    if (!wrong_) wrong_.emplace(entry->place, error.finding(), error.remedy());
  }
  // These are the forms in which checkpoints hold them.
  Json value = row.allowed.is_size && has_value ? Json(entry->text) : row.get();
  if (row.form == Option::Form::kPair && value.is_null()) value = Json::array();
  resolved_[key] = inherits && !has_value ? Json() : with_valid_text(value);
}

/// Each name of a map is a key of its own.
void Settings::read_names(const std::string& key, const Option& row) {
  Json names = is_given(key) ? row.get() : Json::object();
  for (const ConfigEntry& entry : entries_) {
    if (!entry.key.starts_with(key + ".")) continue;
    if (const std::optional<std::string> text = optional_text(entry.key))
      names[entry.key.substr(key.size() + 1)] = *text;
  }
  resolved_[key] = nullptr;
  for (const auto& [name, text] : names.items())
    resolved_[fmt::format("{}.{}", key, name)] = with_valid_text(text);
  if (!names.empty()) row.set(names);
}

std::filesystem::path Settings::path(const std::string& key) {
  return paths_[key] = located(key, optional_text(key).value_or(""));
}

ModelName Settings::model(const std::string& key) {
  ModelName name = model_named(key, optional_text(key).value_or(""));
  paths_[key] = name.is_path() ? name.text : "";
  return name;
}

std::vector<ModelName> Settings::models(const std::string& key) {
  std::vector<ModelName> names;
  for (const std::string& value : texts(key)) names.push_back(model_named(key, value));
  return names;
}

ModelName Settings::model_named(const std::string& key, const std::string& value) const {
  ModelName name{.text = value, .key = key};
  if (name.is_path()) name.text = located(key, value);
  // Under any key, and also in a list that is written with commas.
  name.is_from_user = !is_stored_ || std::ranges::any_of(entries_, [&](const ConfigEntry& entry) {
    return is_from_user(entry) && (std::ranges::count(entry.items, value) > 0 ||
                                   ("," + entry.text + ",").find("," + value + ",") != std::string::npos);
  });
  return name;
}

std::filesystem::path Settings::located(const std::string& key, const std::string& value) const {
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
    if (resolved_.contains(entry.key) || std::ranges::count(tolerated_, entry.key) > 0) continue;
    const auto inside =
        std::ranges::find_if(known, [&](const std::string& key) { return key.starts_with(entry.key + "."); });
    const std::string section = entry.key.substr(0, entry.key.rfind('.'));
    if (resolved_.contains(section) && inside == known.end())
      throw UsageError(entry.place, fmt::format("'{}' has no keys of its own", section),
                       "give it a value or a list");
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
