#include "shardwave/dataio/metas/python_json.h"

#include <algorithm>
#include <charconv>
#include <limits>

#include "shardwave/dataio/core/text.h"

namespace shardwave {
namespace {

/// The code unit of the \uXXXX with which `text` starts, or 0.
unsigned escaped_unit(std::string_view text) {
  unsigned unit = 0;
  if (text.size() < 6 || !text.starts_with("\\u")) return 0;
  return std::from_chars(&text[2], text.begin() + 6, unit, 16).ptr == text.begin() + 6 ? unit : 0;
}

/// Takes a string, from after its opening quote, off `text`.
void copy_string(std::string_view& text, std::string& out) {
  while (!text.empty() && text.front() != '"') {
    const unsigned half = escaped_unit(text) & 0xFC00U;
    std::size_t size = text.front() == '\\' ? std::min<std::size_t>(2, text.size()) : 1;
    if (half == 0xD800 && (escaped_unit(text.substr(6)) & 0xFC00U) == 0xDC00) {
      size = 12;
    } else if (half == 0xD800 || half == 0xDC00) {
      out += "\\ufffd";
      text.remove_prefix(6);
      continue;
    }
    out += text.substr(0, size);
    text.remove_prefix(size);
  }
  if (text.empty()) return;
  out += '"';
  text.remove_prefix(1);
}

bool is_json_number(std::string_view word) {
  const auto take = [&](std::string_view letters) {
    const bool found = !word.empty() && letters.find(word.front()) != std::string_view::npos;
    if (found) word.remove_prefix(1);
    return found;
  };
  const auto take_digits = [&] {
    const std::size_t count = std::min(word.find_first_not_of("0123456789"), word.size());
    word.remove_prefix(count);
    return count > 0;
  };
  take("-");
  if (!take("0") && !take_digits()) return false;
  if (take(".") && !take_digits()) return false;
  if (take("eE")) {
    take("+-");
    if (!take_digits()) return false;
  }
  return word.empty();
}

template <class Number>
bool fits(std::string_view word) {
  Number number{};
  return std::from_chars(word.begin(), word.end(), number).ec == std::errc();
}

bool is_beyond_json(std::string_view word) {
  if (word == "NaN" || word == "Infinity" || word == "-Infinity") return true;
  if (!is_json_number(word)) return false;
  if (word.find_first_of(".eE") != std::string_view::npos) return !fits<double>(word);
  return !fits<std::int64_t>(word) && !fits<std::uint64_t>(word);
}

}  // namespace

std::string tag_python_json(std::string_view text) {
  std::string out;
  out.reserve(2 * text.size());
  while (!text.empty()) {
    if (text.front() == '"') {
      out += {'"', kStringTag};
      text.remove_prefix(1);
      copy_string(text, out);
      continue;
    }
    const std::string_view word =
        text.substr(0, std::max<std::size_t>(1, text.find_first_of("\"{}[]:, \t\r\n")));
    text.remove_prefix(word.size());
    if (is_beyond_json(word) && !trimmed(text).starts_with(':')) {
      out += {'"', kNumberTag};
      out += word;
      out += '"';
    } else {
      out += word;
    }
  }
  return out;
}

double untagged_number(std::string_view text) {
  if (const std::optional<double> number = parse_number(text)) return *number;
  const bool tiny = text.find("e-") != std::string_view::npos || text.find("E-") != std::string_view::npos;
  const double magnitude = tiny ? 0 : std::numeric_limits<double>::infinity();
  return text.starts_with('-') ? -magnitude : magnitude;
}

}  // namespace shardwave
