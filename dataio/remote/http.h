#pragma once

#include <sys/socket.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "shardwave/dataio/core/checksum.h"

namespace shardwave {

struct HttpRequest {
  std::string url;
  /// Each as "Name: value".
  std::vector<std::string> headers;
  /// Empty: the system's.
  std::string ca_bundle;
  /// How long the next few kilobytes may take.
  std::chrono::milliseconds patience{};
};

enum class HttpFault : std::uint8_t { kNone, kUnreachable, kBroken, kUntrusted, kLasting };

struct HttpResponse {
  /// 0 unless all headers have arrived.
  int status = 0;
  /// By their names in lower case.
  std::map<std::string, std::string> headers;
  /// The start of the body, unless the status is a success.
  std::string complaint;
  /// Where a redirect leads. It may hold a signature.
  std::string location;
  HttpFault fault = HttpFault::kNone;
  std::string fault_text;

  bool is_success() const { return status >= 200 && status < 300; }
  /// Empty if there is none.
  std::string header(const std::string& name) const;
};

/// Gets the body of a success piece by piece, and returns whether it wants more.
using TakeBody = std::function<bool(const HttpResponse&, Bytes)>;

/// One GET, on a kept connection where there is one. It follows no redirect. Thread-safe, also across fork().
HttpResponse http_get(const HttpRequest& request, const TakeBody& take);

/// The link-local and other addresses at which clouds hand out a machine's credentials. http_get connects to
/// none of them, wherever a description or a redirect leads.
bool is_metadata_address(const sockaddr& address);

}  // namespace shardwave
