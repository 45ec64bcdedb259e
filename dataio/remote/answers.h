#pragma once

#include <cstdint>
#include <optional>

#include "shardwave/dataio/remote/http.h"
#include "shardwave/dataio/remote/url.h"

// Whether a success answers what was asked. These throw IoError where it does not.
namespace shardwave {

/// What a success says of its body.
struct Extent {
  std::uint64_t start = 0;
  /// Both are unset for a whole object that comes in chunks.
  std::optional<std::uint64_t> body_size;
  std::optional<std::uint64_t> object_size;
};

/// For a request of `size` bytes from `offset`. The body is these, the first of them, or the whole object.
Extent extent_of(const HttpResponse& response, const Url& url, std::uint64_t offset, std::uint64_t size);

/// For a body of which so many bytes have arrived.
void check_received(const Extent& extent, std::uint64_t bytes, const Url& url);

/// For one that has ended after so many.
void check_ended(const HttpResponse& response, const Extent& extent, std::uint64_t bytes, const Url& url);

}  // namespace shardwave
