#include "shardwave/dataio/formats/folder/side_documents.h"

#include <fmt/core.h>
#include <yaml-cpp/yaml.h>

#include <string>
#include <utility>

#include "shardwave/dataio/columns/text_files.h"
#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/limits.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/metas/json_rows.h"

namespace shardwave {
namespace {

constexpr std::size_t kMostYamlBytes = 1U << 20U;

/// Aliases can make a short file endlessly deep or wide, so each value and its text count against `budget`.
Json json_of_yaml(const YAML::Node& node, int depth, std::int64_t& budget) {
  budget -= 8 + (node.IsScalar() ? std::ssize(node.Scalar()) : 0);
  if (depth > kMaxNesting || budget < 0) throw YAML::Exception(node.Mark(), "it is too deep or too large");
  if (node.IsScalar()) {
    // What is in quotes stays text, and so does what JSON would not read, such as 007.
    const bool is_plain = node.Tag() == "?" && node.Scalar().find_first_of("[{\"") == std::string::npos;
    Json value = is_plain ? Json::parse(node.Scalar(), nullptr, /*allow_exceptions=*/false) : Json();
    return value.is_number() || value.is_boolean() ? value : Json(node.Scalar());
  }
  if (!node.IsMap() && !node.IsSequence()) return {};
  Json value = node.IsMap() ? Json::object() : Json::array();
  for (const auto& item : node) {
    if (node.IsSequence()) {
      value.push_back(json_of_yaml(item, depth + 1, budget));
      continue;
    }
    budget -= std::ssize(item.first.Scalar()) + std::ssize(value);
    value[item.first.Scalar()] = json_of_yaml(item.second, depth + 1, budget);
  }
  return value;
}

Json parse_side_yaml(const std::string& text, const std::string& file) {
  if (text.size() > kMostYamlBytes)
    throw DataError({.file = file}, "holds more than the limit of 1 MiB of YAML", "save it as JSON");
  try {
    std::int64_t budget = 16 * kMostYamlBytes;
    return json_of_yaml(YAML::Load(text), 0, budget);
  } catch (const YAML::Exception& fault) {
    Place place{.file = file};
    if (!fault.mark.is_null()) place.line = fault.mark.line + 1;
    throw DataError(place, fmt::format("not valid YAML: {}", printable(fault.msg)), "fix the syntax there");
  }
}

Json parse_side_json(const std::string& text, const std::string& file) {
  try {
    return parse_json(text, file);
  } catch (const DataError&) {
    // Python writes these, and the parser of manifests reads them.
    if (!trimmed(text).starts_with('{') ||
        (text.find("NaN") == std::string::npos && text.find("Infinity") == std::string::npos))
      throw;
  }
  const std::unique_ptr<RowSyntax> syntax = json_rows({.format = "json"});
  const RowText row{trimmed(text), 1};
  FieldTally tally;
  syntax->check({&row, 1}, tally);
  return syntax->decode(row.text);
}

}  // namespace

Json read_side_document(const ByteSourcePtr& file) {
  const std::string text = read_whole_text(file);
  Json value = lower_case(file->name()).ends_with(".json") ? parse_side_json(text, file->name())
                                                           : parse_side_yaml(text, file->name());
  return value.is_object() ? as_labels(std::move(value)) : Json{{"json", std::move(value)}};
}

Json as_labels(Json fields) {
  for (const char* name : {"path", "folder"}) {
    if (!fields.contains(name)) continue;
    Json value = std::move(fields[name]);
    fields.erase(name);
    fields[fmt::format("original_{}", name)] = std::move(value);
  }
  return fields;
}

}  // namespace shardwave
