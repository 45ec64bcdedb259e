#include "shardwave/dataio/formats/tar/path_patterns.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/limits.h"
#include "shardwave/dataio/core/parse_whole.h"
#include "shardwave/dataio/stores/stores.h"

namespace shardwave {
namespace {

using Names = std::vector<std::string>;
constexpr std::size_t kNone = std::string_view::npos;

void check_count(std::uint64_t count) {
  if (count <= kMaxTars) return;
  throw UsageError({}, fmt::format("the pattern stands for more than {} files", kMaxTars),
                   "narrow its ranges");
}

void append(Names& names, Names more) {
  check_count(names.size() + more.size());
  std::ranges::move(more, std::back_inserter(names));
}

/// Wider than it can be, so that differences are signed.
std::optional<std::int64_t> parse_bound(std::string_view text) { return parse_whole<std::uint32_t>(text); }

/// The numbers of "FIRST..LAST" or "FIRST..LAST..STEP". None if `text` is something else.
Names range_of(std::string_view text) {
  const std::size_t dots = text.find("..");
  if (dots == kNone) return {};
  const std::size_t more_dots = text.find("..", dots + 2);
  const std::string_view from = text.substr(0, dots);
  const std::string_view to = text.substr(0, more_dots).substr(dots + 2);
  const auto first = parse_bound(from);
  const auto last = parse_bound(to);
  const auto step = parse_bound(more_dots == kNone ? "1" : text.substr(more_dots + 2));
  if (!first || !last || step.value_or(0) == 0) return {};
  const auto is_padded = [](std::string_view bound) { return bound.size() > 1 && bound.starts_with('0'); };
  const std::size_t width = is_padded(from) || is_padded(to) ? std::max(from.size(), to.size()) : 1;
  const std::int64_t count = (std::abs(*last - *first) / *step) + 1;
  check_count(count);
  Names numbers;
  for (std::int64_t i = 0; i < count; ++i)
    numbers.push_back(fmt::format("{:0{}}", *first + (i * (*last < *first ? -*step : *step)), width));
  return numbers;
}

/// The commas of the group that opens at `open`, then its end. None if it is not closed.
std::vector<std::size_t> separators_of(std::string_view text, std::size_t open) {
  std::vector<std::size_t> separators;
  int depth = 0;
  for (std::size_t i = open; i < text.size(); ++i) {
    if (text[i] == '{' && ++depth > kMaxNesting) break;
    if (depth == 1 && (text[i] == ',' || text[i] == '}')) separators.push_back(i);
    if (text[i] == '}' && --depth == 0) return separators;
  }
  return {};
}

Names expand(std::string_view text);

/// None for braces that are part of a name.
Names choices_of(std::string_view text, std::size_t open, const std::vector<std::size_t>& separators) {
  if (separators.size() == 1) return range_of(text.substr(open + 1, separators[0] - open - 1));
  Names choices;
  for (const std::size_t end : separators) {
    append(choices, expand(text.substr(open + 1, end - open - 1)));
    open = end;
  }
  return choices;
}

Names expand(std::string_view text) {
  Names names{""};
  std::size_t done = 0;
  for (std::size_t open = text.find('{'); open != kNone; open = text.find('{', std::max(open + 1, done))) {
    const std::vector<std::size_t> separators = separators_of(text, open);
    const Names choices = choices_of(text, open, separators);
    if (choices.empty()) continue;
    check_count(names.size() * choices.size());
    Names longer;
    for (const std::string& name : names) {
      for (const std::string& choice : choices)
        longer.push_back(fmt::format("{}{}{}", name, text.substr(done, open - done), choice));
    }
    names = std::move(longer);
    done = separators.back() + 1;
  }
  for (std::string& name : names) name += text.substr(done);
  return names;
}

/// NeMo has other spellings for the braces of a range, which shells and YAML leave alone.
std::string with_plain_braces(std::string pattern) {
  using Pair = std::pair<std::string_view, std::string_view>;
  for (const auto& [opener, closer] :
       {Pair{"_OP_", "_CL_"}, Pair{"(", ")"}, Pair{"[", "]"}, Pair{"<", ">"}}) {
    for (std::size_t open = pattern.find(opener); open != kNone; open = pattern.find(opener, open + 1)) {
      const std::size_t start = open + opener.size();
      const std::size_t close = pattern.find(closer, start);
      if (close == kNone) break;
      const std::string inner = pattern.substr(start, close - start);
      if (opener == "_OP_" || !range_of(inner).empty())
        pattern.replace(open, close + closer.size() - open, fmt::format("{{{}}}", inner));
    }
  }
  return pattern;
}

}  // namespace

Names expand_braces(const std::string& pattern) {
  const std::string plain = with_plain_braces(pattern);
  Names names;
  for (std::size_t start = 0; start <= plain.size();) {
    const std::size_t end = std::min(plain.find("::", start), plain.size());
    append(names, expand(std::string_view(plain).substr(start, end - start)));
    start = end + 2;
  }
  return names;
}

Names expand_wildcards(const std::string& pattern) {
  if (pattern.find_first_of("*?[") == kNone || stamp_of(pattern)) return {pattern};
  return store_of(pattern).expand(pattern);
}

}  // namespace shardwave
