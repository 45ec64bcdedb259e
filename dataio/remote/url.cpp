#include "shardwave/dataio/remote/url.h"

#include <fmt/core.h>

#include <memory>
#include <new>
#include <optional>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/remote/curl_library.h"
#include "shardwave/dataio/remote/fork_guard.h"
#include "shardwave/dataio/remote/hub_url.h"

namespace shardwave {
namespace {

constexpr std::size_t kNone = std::string_view::npos;

const char* where_secrets_go(const Url& url) {
  return url.is_hub()
             ? "it would reach logs and configs, so leave it out, and give the token in HF_TOKEN"
             : "it would reach logs and configs, so name the object as s3://BUCKET/KEY, and give the "
               "keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";
}

using CurlText = std::unique_ptr<char, decltype(Curl::free)>;

/// The bucket may become part of a host's name, so it must need no escapes.
bool has_valid_authority(const Url& url) {
  if (url.authority.empty() || url.authority.find_first_of(std::string_view("@\0", 2)) != kNone) return false;
  const ForkGuard guard;  // This may be the use that loads libcurl.
  if (url.is_hub()) return url.authority == "datasets";
  if (url.is_s3()) return percent_encoded(url.authority, "") == url.authority;
  const std::unique_ptr<CURLU, decltype(Curl::url_cleanup)> parts(curl().url(), curl().url_cleanup);
  return curl().url_set(parts.get(), CURLUPART_URL, url.origin().c_str(), 0) == CURLUE_OK;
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
  if (url.is_web() && url.scheme != "http" && url.scheme != "https") {
    throw UsageError(
        {}, fmt::format("URLs of the scheme '{}' are not read", excerpt(url.scheme)),
        "name a path, or a URL of s3, hf, https or http; AWS_ENDPOINT_URL leads to any store that "
        "speaks S3");
  }
  const std::string_view rest = text.substr(mark + 3);
  url.authority = rest.substr(0, rest.find_first_of("/?#"));
  if (!has_valid_authority(url)) {
    if ((url.is_hub() ? url.authority : rest).find('@') != kNone)
      throw UsageError({}, "the URL holds a user or a password", where_secrets_go(url));
    if (url.is_hub())
      throw UsageError({}, "the URL names no dataset", "write it like hf://datasets/OWNER/NAME");
    throw UsageError({}, fmt::format("the URL names no valid {}", url.is_s3() ? "bucket" : "host"),
                     "write it like s3://bucket/songs or https://host:8443/songs");
  }
  const std::string_view path = rest.substr(url.authority.size());
  // In a key these characters stand for themselves, unless they look like a signature.
  const std::size_t query = path.find_first_of(!url.is_web() && path.starts_with('/') ? "?" : "?#");
  if (query != kNone && (url.is_web() || query == 0 || path.find('=', query) != kNone)) {
    throw UsageError({.file = url.origin() + std::string(path.substr(0, query))},
                     "is followed by a query string or fragment, which may hold a signature",
                     where_secrets_go(url));
  }
  std::optional<std::string> plain = resolved(path);
  if (!plain || path.find('\0') != kNone) {
    throw UsageError({.file = std::string(text)}, "leads out of its bucket or host",
                     "name the place by a whole URL");
  }
  url.path = url.is_hub() ? normal_hub_path(std::move(*plain)) : std::move(*plain);
  return url;
}

std::string percent_encoded(std::string_view text, std::string_view kept) {
  std::string result;
  for (std::size_t i = 0; i < text.size(); ++i) {
    // Even where escapes are kept, a percent sign that starts none needs one.
    const std::string_view next = text.substr(i, 3);
    if (kept.find(text[i]) != kNone && (text[i] != '%' || percent_decoded(next) != next)) {
      result += text[i];
      continue;
    }
    const CurlText escaped(curl().easy_escape(nullptr, &text[i], 1), curl().free);
    if (!escaped) throw std::bad_alloc();
    result += escaped.get();
  }
  return result;
}

std::string percent_decoded(std::string_view text) {
  int size = 0;
  const CurlText plain(
      curl().easy_unescape(nullptr, std::string(text).c_str(), static_cast<int>(text.size()), &size),
      curl().free);
  if (!plain) throw std::bad_alloc();
  return {plain.get(), static_cast<std::size_t>(size)};
}

}  // namespace shardwave
