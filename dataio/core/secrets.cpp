#include "shardwave/dataio/core/secrets.h"

#include <algorithm>

namespace shardwave {
namespace {

constexpr std::size_t kNone = std::string_view::npos;

/// `url` is what follows the scheme's slashes.
std::string masked(std::string_view url) {
  const std::size_t query = url.find('?');
  const char* tail = query == kNone ? "" : "?***";
  const std::string_view authority = url.substr(0, url.find_first_of("/?"));
  const std::size_t colon = authority.starts_with('[') ? kNone : authority.find(':');
  // A password may hold slashes, and may have been cut off before its @.
  const bool has_password = colon != kNone && authority.find_first_not_of("0123456789:;,)", colon) != kNone;
  if (!has_password && authority.find('@') == kNone) return std::string(url.substr(0, query)) + tail;
  const std::size_t at = url.substr(0, query).rfind('@');
  return at == kNone ? "***" : "***" + std::string(url.substr(0, query).substr(at)) + tail;
}

}  // namespace

std::string without_secrets(std::string_view text) {
  std::string result;
  for (std::size_t mark = text.find(":/"); mark != kNone; mark = text.find(":/")) {
    const std::string_view before = text.substr(0, mark);
    const std::size_t start = std::min(text.find_first_not_of('/', mark + 1), text.size());
    // A path type may have made one slash of the two.
    const bool is_url = start > mark + 2 || before.ends_with("s3") || before.ends_with("hf") ||
                        before.ends_with("http") || before.ends_with("https");
    const std::size_t end = is_url ? std::min(text.find_first_of(" \n\"'", start), text.size()) : start;
    result += text.substr(0, start);
    result += masked(text.substr(start, end - start));
    text.remove_prefix(end);
  }
  return result += text;
}

}  // namespace shardwave
