#include "shardwave/dataio/metas/row_path.h"

#include <fmt/core.h>

#include <algorithm>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/parse_whole.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave {
namespace {

constexpr std::string_view kRowPathSigns = ".[]{}\"";
constexpr std::size_t kMostRowSteps = 32;

/// Removes the name with which `rest` starts. Empty if there is none.
std::string_view take_member_name(std::string_view& rest) {
  const bool is_quoted = rest.starts_with('"');
  const std::size_t end =
      is_quoted ? rest.find('"', 1) : std::min(rest.find_first_of(kRowPathSigns), rest.size());
  if (end == std::string_view::npos) return {};
  const std::string_view name = is_quoted ? rest.substr(1, end - 1) : rest.substr(0, end);
  rest.remove_prefix(is_quoted ? end + 1 : end);
  return name;
}

}  // namespace

std::vector<RowStep> parse_row_path(std::string_view path) {
  std::vector<RowStep> steps;
  for (std::string_view rest = trimmed(path); !rest.empty() || steps.empty();) {
    if (rest.starts_with('.')) rest.remove_prefix(1);
    RowStep& step = steps.emplace_back();
    if (rest.starts_with("[]") || rest.starts_with("{}")) {
      step.kind = rest.front() == '[' ? RowStep::Kind::kItems : RowStep::Kind::kEntries;
      rest.remove_prefix(2);
    } else {
      step.name = take_member_name(rest);
    }
    if ((step.kind == RowStep::Kind::kMember && step.name.empty()) || steps.size() > kMostRowSteps) {
      throw UsageError(
          {}, fmt::format("'{}' is no way to rows", excerpt(path)),
          fmt::format("write up to {} steps, with [] for a list and {{}} for an object keyed by id, "
                      "as in {}",
                      kMostRowSteps, option("rows", "audios[].segments[]")));
    }
  }
  if (steps.back().kind == RowStep::Kind::kMember) steps.push_back({.kind = RowStep::Kind::kItems});
  return steps;
}

std::string path_to_member(const std::string& path, const std::string& name) {
  const bool needs_quotes = name.find_first_of(kRowPathSigns) != std::string::npos;
  return fmt::format("{0}{1}{2}{3}{2}", path, path.empty() ? "" : ".", needs_quotes ? "\"" : "", name);
}

std::optional<std::pair<double, double>> times_in_key(std::string_view key) {
  constexpr std::string_view kForm = "-00000-00000000-00000000";
  if (key.size() <= kForm.size()) return std::nullopt;
  const std::string_view tail = key.substr(key.size() - kForm.size());
  const auto fits = [](char c, char form) { return form == '-' ? c == '-' : c >= '0' && c <= '9'; };
  if (!std::ranges::equal(tail, kForm, fits)) return std::nullopt;
  const auto seconds_at = [&](std::size_t at) {
    return parse_whole<int>(tail.substr(at, 8)).value_or(0) / 100.0;
  };
  return std::pair(seconds_at(7), seconds_at(16));
}

}  // namespace shardwave
