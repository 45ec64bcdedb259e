#pragma once

#include <string>
#include <string_view>

namespace shardwave {

/// A URL that holds no credentials, so that it may be logged and stored.
struct Url {
  std::string scheme;
  /// A bucket, a host with its port, or "datasets" on the hub.
  std::string authority;
  /// Empty or with a leading slash, and without a trailing one. Percent-encoded only on the web.
  std::string path;

  bool is_s3() const { return scheme == "s3"; }
  bool is_hub() const { return scheme == "hf"; }
  bool is_web() const { return !is_s3() && !is_hub(); }
  Url parent() const { return {scheme, authority, path.substr(0, path.rfind('/'))}; }
  std::string name() const { return path.substr(path.rfind('/') + 1); }
  std::string origin() const { return scheme + "://" + authority; }
  std::string text() const { return origin() + path; }
};

/// Resolves . and .. in the path. Throws UsageError, which repeats no secret, for a scheme other than s3,
/// hf, http and https, and for a URL with a user or a query string.
Url parse_url(std::string_view text);

/// Letters, digits, -._~ and the characters in `kept` stay as they are.
std::string percent_encoded(std::string_view text, std::string_view kept);
std::string percent_decoded(std::string_view text);

}  // namespace shardwave
