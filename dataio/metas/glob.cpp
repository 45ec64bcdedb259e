#include "shardwave/dataio/metas/glob.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstddef>

namespace shardwave {
namespace {

std::u32string code_points_of(std::string_view text) {
  std::u32string points;
  while (!text.empty()) {
    utf8proc_int32_t point = 0;
    const utf8proc_ssize_t size = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                                   static_cast<utf8proc_ssize_t>(text.size()), &point);
    points += size > 0 ? static_cast<char32_t>(point) : U'\uFFFD';
    text.remove_prefix(static_cast<std::size_t>(std::max<utf8proc_ssize_t>(size, 1)));
  }
  return points;
}

/// The length of the first part of `pattern` if that matches `letter`, and else 0.
std::size_t length_of_match(std::u32string_view pattern, char32_t letter) {
  const bool is_negated = pattern.starts_with(U"[!") || pattern.starts_with(U"[^");
  const std::size_t first = is_negated ? 2 : 1;
  const std::size_t close = pattern[0] == '[' ? pattern.find(']', first + 1) : std::u32string_view::npos;
  if (close == std::u32string_view::npos) return pattern[0] == '?' || pattern[0] == letter ? 1 : 0;
  bool is_in_set = false;
  for (std::size_t at = first; at < close; ++at) {
    const char32_t lowest = pattern[at];
    if (at + 2 < close && pattern[at + 1] == '-') at += 2;
    is_in_set = is_in_set || (letter >= lowest && letter <= pattern[at]);
  }
  return is_in_set == is_negated ? 0 : close + 1;
}

}  // namespace

Glob::Glob(std::string_view pattern) : pattern_(code_points_of(pattern)) {}

bool Glob::matches(std::string_view text) const {
  const std::u32string letters = code_points_of(text);
  std::u32string_view rest = pattern_;
  // Only the latest star ever has to take more.
  bool has_star = false;
  std::u32string_view after_star;
  std::size_t star_end = 0;
  for (std::size_t at = 0; at < letters.size();) {
    if (rest.starts_with('*')) {
      rest.remove_prefix(1);
      has_star = true;
      after_star = rest;
      star_end = at;
    } else if (const std::size_t length = rest.empty() ? 0 : length_of_match(rest, letters[at]); length > 0) {
      rest.remove_prefix(length);
      ++at;
    } else if (has_star) {
      rest = after_star;
      at = ++star_end;
    } else {
      return false;
    }
  }
  return rest.find_first_not_of('*') == std::u32string_view::npos;
}

}  // namespace shardwave
