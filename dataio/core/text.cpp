#include "shardwave/dataio/core/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <utf8proc.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <numeric>
#include <vector>

namespace shardwave {
namespace {

bool is_control(utf8proc_int32_t code) {
  // These reverse the rest of a line.
  const bool sets_direction = (code >= 0x202A && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  return sets_direction || utf8proc_category(code) == UTF8PROC_CATEGORY_CC;
}

std::string escaped(std::string_view text, bool escape_controls) {
  std::string result;
  while (!text.empty()) {
    utf8proc_int32_t code = 0;
    const utf8proc_ssize_t length =
        utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code);
    const std::string_view character = text.substr(0, length < 0 ? 1 : static_cast<std::size_t>(length));
    if (length < 0 || (escape_controls && is_control(code))) {
      for (const char c : character) result += fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
    } else {
      result += character;
    }
    text.remove_prefix(character.size());
  }
  return result;
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> costs(b.size() + 1);
  std::iota(costs.begin(), costs.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = costs[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replace = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = costs[j];
      costs[j] = std::min({replace, costs[j] + 1, costs[j - 1] + 1});
    }
  }
  return costs.back();
}

std::string_view last_part(std::string_view name) { return name.substr(name.rfind('.') + 1); }

}  // namespace

std::string printable(std::string_view text) { return escaped(text, true); }

std::string valid_utf8(std::string_view text) { return escaped(text, false); }

std::string excerpt(std::string_view text) {
  constexpr std::size_t kLimit = 60;
  return text.size() <= kLimit ? std::string(text) : std::string(text.substr(0, kLimit)) + "...";
}

std::string_view trimmed(std::string_view text) {
  const auto is_blank = [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; };
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return result;
}

std::optional<double> parse_number(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  double value = 0;
  const auto [end, code] = std::from_chars(text.begin(), text.end(), value);
  if (code != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

std::string text_from_environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string_view without_quotes(std::string_view text) {
  const bool is_quoted =
      text.size() >= 2 && text.front() == text.back() && (text.front() == '\'' || text.front() == '"');
  return is_quoted ? text.substr(1, text.size() - 2) : text;
}

std::string suggest(std::string_view name, std::span<const std::string> known) {
  if (known.empty()) return "there are none";
  constexpr std::size_t kLongestList = 12;
  const bool can_list = known.size() <= kLongestList;
  const std::string wanted = lower_case(name);
  // A dotted key in the wrong section, or a name that lacks a word, is as near as a slip of two letters.
  const std::string word =
      fmt::format("-{}", wanted.substr(std::min(wanted.find_first_not_of('-'), wanted.size())));
  const auto distance = [&](const std::string& candidate) {
    const bool lacks_word = candidate.starts_with(wanted + "-") || candidate.starts_with(wanted + "_") ||
                            candidate.ends_with(word);
    return std::min(
        edit_distance(wanted, candidate),
        2 + (lacks_word && !can_list ? 0 : edit_distance(last_part(wanted), last_part(candidate))));
  };
  const std::string& nearest = *std::ranges::min_element(known, {}, distance);
  if (distance(nearest) <= std::max<std::size_t>(2, last_part(wanted).size() / 3) +
                               (last_part(wanted).size() < wanted.size() ? 1 : 0))
    return fmt::format("did you mean '{}'?", nearest);
  return !can_list
             ? fmt::format("none of the {} names is like it, but the nearest is '{}'", known.size(), nearest)
             : fmt::format("choose from {}", fmt::join(known, ", "));
}

}  // namespace shardwave
