#include "shardwave/trainer/config/config_file.h"

#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <sstream>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/core/yaml.h"
#include "shardwave/dataio/io/text_stream.h"
#include "shardwave/dataio/stores/stores.h"

namespace shardwave {
namespace {

// Aliases can make a short file endlessly deep or wide.
constexpr int kMaxDepth = 8;
constexpr std::size_t kMaxValues = 10'000;
/// The one list whose items are sections. They have their numbers as names.
constexpr std::string_view kSourcesKey = "data.sources";
/// Their values stay whole, as they are on the command line.
constexpr auto kStructureKeys = std::to_array<std::string_view>({"data.transforms", "data.classes"});

Place place_of(const std::string& path, const YAML::Mark& mark) {
  if (mark.is_null()) return {.file = path};
  return {.file = path, .line = mark.line + 1};
}

UsageError too_much(const Place& place) {
  return {place, "too many values, or too deeply nested", "check that this file is a config"};
}

/// Notes where a document's first value is.
struct ValueFinder : YAML::EventHandler {
  std::optional<YAML::Mark> found;

  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t /*anchor*/,
                const std::string& /*value*/) override {
    if (!found) found = mark;
  }
  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& /*mark*/, YAML::anchor_t /*anchor*/) override {}
  void OnAlias(const YAML::Mark& /*mark*/, YAML::anchor_t /*anchor*/) override {}
  void OnSequenceStart(const YAML::Mark& /*mark*/, const std::string& /*tag*/, YAML::anchor_t /*anchor*/,
                       YAML::EmitterStyle::value /*style*/) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(const YAML::Mark& /*mark*/, const std::string& /*tag*/, YAML::anchor_t /*anchor*/,
                  YAML::EmitterStyle::value /*style*/) override {}
  void OnMapEnd() override {}
};

/// YAML::Load ignores later documents, and YAML::LoadAll never returns on some malformed text.
void refuse_later_documents(const std::string& text, const std::string& path) {
  std::istringstream stream(text);
  YAML::Parser parser(stream);
  for (int document = 0; document < kMaxDepth; ++document) {
    ValueFinder finder;
    if (!parser.HandleNextDocument(finder)) return;
    if (document > 0 && finder.found) {
      throw UsageError(place_of(path, *finder.found), "a second document starts here", "put all keys in one");
    }
  }
}

class Flattener {
 public:
  explicit Flattener(std::string path) : path_(std::move(path)) {}

  std::vector<ConfigEntry> flatten(const YAML::Node& root) {
    add_section(root, "", 0);
    return std::move(entries_);
  }

 private:
  void add_section(const YAML::Node& section, const std::string& prefix, int depth) {
    for (const auto& member : section) {
      const Place place = place_of(path_, member.first.Mark());
      if (!member.first.IsScalar()) throw UsageError(place, "a key is not a name", "write 'name: value'");
      const std::string key = prefix + member.first.Scalar();
      values_ += 1 + member.second.size();
      if (depth > kMaxDepth || values_ > kMaxValues) throw too_much(place);
      if (const auto [first, is_new] = seen_.emplace(key, place); !is_new) {
        throw UsageError(
            place,
            fmt::format("'{}' is already set on line {}", excerpt(key), first->second.line.value_or(0)),
            "keep one of the two");
      }
      if (key == kSourcesKey && !member.second.IsNull()) {
        add_sources(member.second, place, depth + 1);
      } else if (std::ranges::count(kStructureKeys, key) > 0 &&
                 (member.second.IsMap() || member.second.IsSequence())) {
        entries_.push_back({.key = key,
                            .place = place,
                            .kind = ConfigEntry::Kind::kScalar,
                            .text = to_text(json_of_yaml(member.second, {path_, kMaxValues}))});
      } else if (member.second.IsMap() && member.second.size() > 0) {
        add_section(member.second, key + ".", depth + 1);
      } else {
        add_value(member.second, {.key = key, .place = place});
      }
    }
  }

  void add_sources(const YAML::Node& list, const Place& place, int depth) {
    if (!list.IsSequence())
      throw UsageError(place, "data.sources is no list",
                       "write it like [{source: speech/, weight: 3}, {source: music/}]");
    for (std::size_t i = 0; i < list.size(); ++i) {
      const std::string section = fmt::format("{}.{}.", kSourcesKey, i);
      if (list[i].IsMap() && list[i].size() > 0) {
        add_section(list[i], section, depth);
      } else {
        add_value(list[i], {.key = section + "source", .place = place});
      }
    }
  }

  void add_value(const YAML::Node& value, ConfigEntry entry) {
    if (value.IsScalar()) {
      entry.kind = ConfigEntry::Kind::kScalar;
      entry.text = value.Scalar();
    } else if (value.IsSequence()) {
      entry.kind = ConfigEntry::Kind::kList;
      for (const auto& item : value) {
        if (!item.IsScalar()) {
          throw UsageError(entry.place,
                           fmt::format("'{}' has an item that is not a single value", excerpt(entry.key)),
                           "write a flat list, such as [2, 4, 8]");
        }
        entry.items.push_back(item.Scalar());
      }
    }
    entries_.push_back(std::move(entry));
  }

  std::string path_;
  std::vector<ConfigEntry> entries_;
  std::map<std::string, Place> seen_;
  std::size_t values_ = 0;
};

std::string read_config_text(const std::string& path) {
  try {
    std::string text = read_text_file(path);
    // yaml-cpp takes a lone carriage return for part of the line.
    if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
    return text;
  } catch (const Error& error) {
    throw UsageError(error.place(), error.finding(), error.remedy());
  }
}

/// Names the likely cause of a syntax error where it cannot be seen, or would be valid elsewhere.
const char* syntax_remedy(std::string_view text) {
  const auto holds = [&](std::string_view part) { return text.find(part) != std::string_view::npos; };
  if (holds("\xC2\xA0")) return "replace the file's no-break spaces (U+00A0) with plain ones";
  if (holds("\n\t") && !trimmed(text).starts_with('{')) return "indent with spaces, not tabs";
  if (holds(" //") || holds("\n//")) return "start comments with '#', not '//'";
  return "fix the syntax there";
}

YAML::Node parse_file(const std::string& path) {
  const std::string text = read_config_text(path);
  try {
    // JSON is YAML too, so one parser gives both the same checks and line numbers.
    YAML::Node root = YAML::Load(text);
    if (!root.IsMap()) {
      throw UsageError({.file = path}, "not a config: it holds no 'key: value' pairs",
                       "start from a file in configs/");
    }
    refuse_later_documents(text, path);
    return root;
  } catch (const YAML::Exception& error) {
    throw UsageError(place_of(path, error.mark),
                     fmt::format("not valid YAML or JSON ({})", excerpt(error.msg)), syntax_remedy(text));
  }
}

/// The value is not parsed as YAML, so that a path may hold '#' or ': ' unquoted.
ConfigEntry parse_override(std::string_view argument) {
  const Place place{.file = "command line"};
  const std::size_t equals = argument.find('=');
  if (equals == std::string_view::npos || equals == 0) {
    throw UsageError(place, fmt::format("'{}' is not a setting", excerpt(argument)),
                     "write key=value without blanks, such as train.steps=1000");
  }
  const std::string_view value = argument.substr(equals + 1);
  return {.key = std::string(argument.substr(0, equals)),
          .place = place,
          .kind = value.empty() || value == "null" ? ConfigEntry::Kind::kEmpty : ConfigEntry::Kind::kScalar,
          .text = std::string(value)};
}

/// Unlike other values on the command line, this one is YAML.
std::vector<ConfigEntry> sources_in(const ConfigEntry& given) {
  try {
    YAML::Node root;
    root[given.key] = YAML::Load(given.text == "null"                   ? "[]"
                                 : trimmed(given.text).starts_with('[') ? given.text
                                                                        : "[" + given.text + "]");
    std::vector<ConfigEntry> entries = Flattener(given.place.file).flatten(root);
    for (ConfigEntry& entry : entries) entry.place = given.place;
    return entries;
  } catch (const YAML::Exception& error) {
    throw UsageError(given.place, fmt::format("data.sources is not valid YAML ({})", excerpt(error.msg)),
                     "write it like 'data.sources=[{source: speech/, weight: 3}, {source: music/}]'");
  }
}

std::vector<ConfigEntry> overridden(std::vector<ConfigEntry> entries,
                                    std::span<const std::string> overrides) {
  for (const std::string& argument : overrides) {
    ConfigEntry entry = parse_override(argument);
    std::erase_if(entries, [&](const ConfigEntry& earlier) { return earlier.key == entry.key; });
    if (entry.key != kSourcesKey) {
      entries.push_back(std::move(entry));
      continue;
    }
    std::erase_if(entries,
                  [&](const ConfigEntry& earlier) { return earlier.key.starts_with(entry.key + "."); });
    std::ranges::move(sources_in(entry), std::back_inserter(entries));
  }
  return entries;
}

}  // namespace

std::vector<ConfigEntry> read_config_entries(const std::string& path,
                                             std::span<const std::string> overrides) {
  return overridden(Flattener(path).flatten(parse_file(path)), overrides);
}

std::vector<ConfigEntry> config_entries_of(const Json& dotted, const std::string& file,
                                           std::span<const std::string> overrides) {
  const auto text_of = [](const Json& value) {
    return value.is_string() ? value.get<std::string>() : to_text(value);
  };
  std::vector<ConfigEntry> entries;
  for (const auto& [key, value] : dotted.items()) {
    ConfigEntry& entry = entries.emplace_back(ConfigEntry{.key = key, .place = {.file = file}});
    if (value.is_array() && std::ranges::count(kStructureKeys, key) == 0) {
      entry.kind = ConfigEntry::Kind::kList;
      for (const Json& item : value) entry.items.push_back(text_of(item));
    } else if (!value.is_null()) {
      entry.kind = ConfigEntry::Kind::kScalar;
      entry.text = text_of(value);
    }
  }
  return overridden(std::move(entries), overrides);
}

Json read_config_document(const std::string& path) {
  return json_of_yaml(parse_file(path), {path, kMaxValues, /*refuses_repeats=*/false});
}

}  // namespace shardwave
