#include "shardwave/dataio/labels/path_pattern.h"

#include <fmt/core.h>

#include <algorithm>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/table/file_names.h"

namespace shardwave {
namespace {

std::vector<std::string_view> parts_of_path(std::string_view path) {
  std::vector<std::string_view> parts;
  while (!path.empty()) {
    const std::string_view part = path.substr(0, path.find_first_of("/\\"));
    path.remove_prefix(std::min(path.size(), part.size() + 1));
    if (!part.empty() && part != ".") parts.push_back(part);
  }
  return parts;
}

}  // namespace

PathPattern::PathPattern(const std::string& pattern) : pattern_(pattern) {
  constexpr std::size_t kLongestPattern = 4096;
  if (pattern.size() > kLongestPattern) refuse(fmt::format("is longer than {} bytes", kLongestPattern));
  bool has_any_depth = false;
  for (const std::string_view text : parts_of_path(pattern)) {
    ends_open_ = text == "**";
    if (!ends_open_) {
      parts_.push_back(parse_part(text));
      continue;
    }
    if (has_any_depth) refuse("has ** twice");
    has_any_depth = true;
    leading_ = parts_.size();
  }
  if (names_.empty()) refuse("names no field");
}

PathPattern::Part PathPattern::parse_part(std::string_view text) {
  Part part;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '}') refuse("has a } without a {");
    if (text[at] != '{' && text[at] != '*') {
      part.literals.back() += text[at];
      continue;
    }
    if (!part.is_named.empty() && part.literals.back().empty())
      refuse("has two fields or stars with nothing between them");
    part.is_named.push_back(text[at] == '{');
    part.literals.emplace_back();
    if (text[at] == '*') continue;
    const std::size_t end = text.find_first_of("{}", at + 1);
    if (end == std::string_view::npos || text[end] != '}') refuse("has a { without a }");
    const std::string name = valid_utf8(trimmed(text.substr(at + 1, end - at - 1)));
    if (name.empty()) refuse("has a field without a name");
    if (std::ranges::count(names_, name) > 0) refuse(fmt::format("has the field '{}' twice", name));
    names_.push_back(name);
    at = end;
  }
  return part;
}

void PathPattern::refuse(std::string_view finding) const {
  throw UsageError({}, fmt::format("the pattern '{}' {}", excerpt(pattern_), finding),
                   fmt::format("write {} like '{{speaker}}/{{video}}/*'", option("path_fields")));
}

bool PathPattern::Part::match(std::string_view text, std::vector<std::string_view>& values) const {
  if (is_named.empty()) return text == literals.front();
  if (text.size() < literals.front().size() + literals.back().size() || !text.starts_with(literals.front()) ||
      !text.ends_with(literals.back()))
    return false;
  text.remove_prefix(literals.front().size());
  text.remove_suffix(literals.back().size());
  for (std::size_t gap = 0; gap < is_named.size(); ++gap) {
    const std::size_t least = is_named[gap] ? 1 : 0;
    const bool is_last = gap + 1 == is_named.size();
    const std::size_t end = is_last ? text.size() : text.find(literals[gap + 1], least);
    if (end == std::string_view::npos || end < least) return false;
    if (is_named[gap]) values.push_back(text.substr(0, end));
    if (!is_last) text.remove_prefix(end + literals[gap + 1].size());
  }
  return true;
}

std::optional<std::vector<std::string_view>> PathPattern::match(std::string_view path) const {
  const std::vector<std::string_view> texts = parts_of_path(path);
  if (texts.size() < parts_.size() + (ends_open_ ? 1 : 0)) return std::nullopt;
  std::vector<std::string_view> values;
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    const std::size_t at = i < leading_ ? i : texts.size() - (parts_.size() - i);
    const std::string_view text = texts[at];
    // A field at the end of a file's name does not take the suffix.
    if (at + 1 == texts.size() && content_by_name(text)) {
      const std::size_t before = values.size();
      if (parts_[i].match(text.substr(0, text.rfind('.')), values)) continue;
      values.resize(before);
    }
    if (!parts_[i].match(text, values)) return std::nullopt;
  }
  return values;
}

}  // namespace shardwave
