#include "shardwave/dataio/core/yaml.h"

#include <fmt/core.h>
#include <yaml-cpp/yaml.h>

#include <cmath>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave {
namespace {

Json json_of_scalar(const YAML::Node& scalar) {
  const std::string& text = scalar.Scalar();
  if (scalar.Tag() == "!") return valid_utf8(text);  // It was quoted.
  const std::string lower = lower_case(text);
  if (lower == "true" || lower == "false") return lower == "true";
  const std::optional<double> number = parse_number(text);
  if (!number || !std::isfinite(*number)) return valid_utf8(text);
  const bool is_whole = text.find_first_of(".eE") == std::string::npos && std::abs(*number) < 0x1p53;
  return is_whole ? Json(static_cast<std::int64_t>(*number)) : Json(*number);
}

/// Aliases let a short text stand for a huge or endless value, so each node spends from `most_values`.
Json json_of_node(const YAML::Node& node, int depth, YamlRules& rules) {
  const auto place = [&] {
    return rules.file.empty() ? Place() : Place{.file = rules.file, .line = node.Mark().line + 1};
  };
  const std::size_t cost = 1 + (node.Scalar().size() / 1024);
  if (depth > 16 || cost > rules.most_values)
    throw UsageError(place(), "too many values, or too deeply nested", "check that this is a config");
  rules.most_values -= cost;
  if (node.IsScalar()) return json_of_scalar(node);
  Json value = node.IsMap() ? Json::object() : node.IsSequence() ? Json::array() : Json();
  for (const auto& item : node) {
    if (!node.IsMap()) {
      value.push_back(json_of_node(item, depth + 1, rules));
      continue;
    }
    const std::string key = valid_utf8(item.first.Scalar());
    if (rules.refuses_repeats && value.contains(key))
      throw UsageError(place(), fmt::format("'{}' is set twice", excerpt(key)), "keep one of the two");
    value[key] = json_of_node(item.second, depth + 1, rules);
  }
  return value;
}

}  // namespace

Json json_of_yaml(const YAML::Node& node, YamlRules rules) { return json_of_node(node, 0, rules); }

Json json_from_yaml(const std::string& text, const std::string& name) {
  try {
    return json_of_yaml(YAML::Load(text), {});
  } catch (const YAML::Exception& error) {
    throw UsageError({}, fmt::format("{} is not valid YAML ({})", name, excerpt(error.msg)),
                     "write lists like [a, b], and names with values like {a: 1}");
  }
}

}  // namespace shardwave
