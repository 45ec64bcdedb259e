#include "shardwave/dataio/remote/url.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/parse_whole.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave {
namespace {

constexpr std::size_t kNone = std::string_view::npos;
constexpr const char* kWhereSecretsGo =
    "it would reach logs and configs, so name the object as s3://BUCKET/KEY, and give the keys in "
    "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";

bool is_unreserved(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
         std::string_view("-._~").find(c) != kNone;
}

bool is_name(std::string_view text) { return !text.empty() && std::ranges::all_of(text, is_unreserved); }

bool is_host_and_port(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  if (colon != kNone && !text.ends_with(']')) {
    const std::string_view port = text.substr(colon + 1);
    if (port.empty() || port.size() > 5 || port.find_first_not_of("0123456789") != kNone) return false;
    text = text.substr(0, colon);
  }
  return is_name(text) || (text.starts_with('[') && text.ends_with(']') &&
                           text.find_first_not_of("0123456789abcdefABCDEF:.", 1) == text.size() - 1);
}

/// The byte that `text` starts with, if it is written as %XX.
std::optional<char> escape_in(std::string_view text) {
  if (text.size() < 3 || text[0] != '%') return std::nullopt;
  const std::optional<unsigned> value = parse_whole<unsigned>(text.substr(1, 2), 16);
  return value ? std::optional(static_cast<char>(*value)) : std::nullopt;
}

/// Empty if it climbs above the root.
std::optional<std::string> resolved(std::string_view path) {
  std::string result;
  while (!path.empty()) {
    const std::string_view part = path.substr(0, path.find('/', 1));
    path.remove_prefix(part.size());
    if (part == "/..") {
      if (result.empty()) return std::nullopt;
      result.erase(result.rfind('/'));
    } else if (part != "/.") {
      result += part;
    }
  }
  while (result.ends_with('/')) result.pop_back();
  return result;
}

}  // namespace

Url parse_url(std::string_view text) {
  const std::size_t mark = text.find("://");
  if (mark == kNone) throw UsageError({}, "the URL has no scheme", "start it with https:// or http://");
  Url url{.scheme = lower_case(text.substr(0, mark))};
  if (!url.is_s3() && url.scheme != "http" && url.scheme != "https") {
    throw UsageError({}, fmt::format("URLs of the scheme '{}' are not read", excerpt(url.scheme)),
                     "name a path, or a URL of s3, https or http; AWS_ENDPOINT_URL leads to any store that "
                     "speaks S3");
  }
  const std::string_view rest = text.substr(mark + 3);
  url.authority = rest.substr(0, rest.find_first_of("/?#"));
  if (!(url.is_s3() ? is_name(url.authority) : is_host_and_port(url.authority))) {
    if (rest.find('@') != kNone) throw UsageError({}, "the URL holds a user or a password", kWhereSecretsGo);
    throw UsageError({}, fmt::format("the URL names no valid {}", url.is_s3() ? "bucket" : "host"),
                     "write it like s3://bucket/songs or https://host:8443/songs");
  }
  const std::string_view path = rest.substr(url.authority.size());
  // In a key these characters stand for themselves, unless they look like a signature.
  const std::size_t query = path.find_first_of(url.is_s3() && path.starts_with('/') ? "?" : "?#");
  if (query != kNone && (!url.is_s3() || query == 0 || path.find('=', query) != kNone)) {
    throw UsageError({.file = url.origin() + std::string(path.substr(0, query))},
                     "is followed by a query string or fragment, which may hold a signature",
                     kWhereSecretsGo);
  }
  std::optional<std::string> plain = resolved(path);
  if (!plain || path.find('\0') != kNone) {
    throw UsageError({.file = std::string(text)}, "leads out of its bucket or host",
                     "name the place by a whole URL");
  }
  url.path = std::move(*plain);
  return url;
}

bool has_lost_a_slash(std::string_view path) {
  const std::size_t mark = path.find(":/");
  const std::string_view scheme = path.substr(0, mark);
  return mark != kNone && !path.substr(mark).starts_with("://") &&
         (scheme == "s3" || scheme == "http" || scheme == "https");
}

std::string percent_encoded(std::string_view text, std::string_view kept) {
  std::string result;
  for (std::size_t i = 0; i < text.size(); ++i) {
    // Even where escapes are kept, a percent sign that starts none needs one.
    const bool is_kept = kept.find(text[i]) != kNone && (text[i] != '%' || escape_in(text.substr(i)));
    if (is_kept || is_unreserved(text[i])) {
      result += text[i];
    } else {
      result += fmt::format("%{:02X}", static_cast<unsigned char>(text[i]));
    }
  }
  return result;
}

std::string percent_decoded(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::optional<char> escaped = escape_in(text);
    result += escaped.value_or(text.front());
    text.remove_prefix(escaped ? 3 : 1);
  }
  return result;
}

}  // namespace shardwave
