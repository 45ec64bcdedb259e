#include "shardwave/dataio/core/spelling.h"

#include <fmt/core.h>

#include <algorithm>

#include "shardwave/dataio/core/text.h"

namespace shardwave {
namespace {

// Unicode keeps these noncharacters for a program's own use, so no user's text has them.
constexpr std::string_view kOptionStart = "\uFDD0";
constexpr std::string_view kOptionEnd = "\uFDD1";

Spelling& spelling_in_use() {
  static Spelling spelling = as_keyword;
  return spelling;
}

}  // namespace

std::string option(std::string_view id, std::string_view value) {
  return fmt::format("{}{}={}{}", kOptionStart, id, value, kOptionEnd);
}

std::string as_flag(std::string_view id, std::string_view value) {
  std::string flag = fmt::format("--{}", id);
  std::ranges::replace(flag, '_', '-');
  if (value.empty() || value == "true") return flag;
  if (value == "false") return flag + "=false";
  const bool needs_quotes = value.find_first_of(" \"#$&()*;<>?[]`{|}") != std::string_view::npos;
  return fmt::format("{0} {1}{2}{1}", flag, needs_quotes ? "'" : "", value);
}

std::string as_keyword(std::string_view id, std::string_view value) {
  if (value.empty()) return std::string(id);
  if (value == "true" || value == "false")
    return fmt::format("{}={}", id, value == "true" ? "True" : "False");
  if (parse_number(value) || value.starts_with('[')) return fmt::format("{}={}", id, value);
  const std::size_t sign = value.find('=');
  if (sign == std::string_view::npos) return fmt::format(R"({}="{}")", id, value);
  return fmt::format(R"({}={{"{}": "{}"}})", id, value.substr(0, sign), value.substr(sign + 1));
}

void spell_options(Spelling spelling) { spelling_in_use() = std::move(spelling); }

std::string spelled(std::string_view text, std::vector<std::string>* ids) {
  std::string result;
  while (true) {
    const std::size_t start = text.find(kOptionStart);
    const std::size_t sign = text.find('=', start);
    const std::size_t end = text.find(kOptionEnd, sign);
    if (end == std::string_view::npos) return result.append(text);
    const std::string_view id = text.substr(start, sign - start).substr(kOptionStart.size());
    if (ids != nullptr) ids->emplace_back(id);
    result.append(text.substr(0, start)).append(spelling_in_use()(id, text.substr(sign + 1, end - sign - 1)));
    text.remove_prefix(end + kOptionEnd.size());
  }
}

}  // namespace shardwave
