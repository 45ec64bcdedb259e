#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace shardwave {

/// The integer that all of `text` spells, with no blanks and no plus. Empty also if it does not fit.
template <class Whole>
std::optional<Whole> parse_whole(std::string_view text, int base = 10) {
  Whole number = 0;
  const auto [end, code] = std::from_chars(text.data(), text.data() + text.size(), number, base);
  return code == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

}  // namespace shardwave
