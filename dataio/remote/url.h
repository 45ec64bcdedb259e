#pragma once

#include <string>
#include <string_view>

namespace shardwave {

/// A URL that holds no credentials, so that it may be logged and stored.
struct Url {
  std::string scheme;
  /// A bucket, or a host with its port.
  std::string authority;
  /// Empty or with a leading slash, and without a trailing one. Literal for s3, else percent-encoded.
  std::string path;

  bool is_s3() const { return scheme == "s3"; }
  std::string origin() const { return scheme + "://" + authority; }
  std::string text() const { return origin() + path; }
};

/// Resolves . and .. in the path. Throws UsageError, which repeats no secret, for a scheme other than s3,
/// http and https, and for a URL with a user or a query string.
Url parse_url(std::string_view text);

/// Letters, digits, -._~ and the characters in `kept` stay as they are.
std::string percent_encoded(std::string_view text, std::string_view kept);
std::string percent_decoded(std::string_view text);

}  // namespace shardwave
