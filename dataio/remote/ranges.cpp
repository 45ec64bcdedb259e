#include "shardwave/dataio/remote/ranges.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <future>
#include <vector>

#include "shardwave/dataio/core/parse_whole.h"
#include "shardwave/dataio/remote/requests.h"

namespace shardwave {
namespace {

/// A server that ignores ranges sends all that comes before each.
constexpr std::uint64_t kMostBytesWithoutRanges = 16U << 20U;

/// What a success says of its body.
struct Extent {
  std::uint64_t start = 0;
  std::uint64_t object_size = 0;
};

Extent extent_of(const HttpResponse& response, const Url& url) {
  const bool is_range = response.status == 206;
  const std::string range = response.header("content-range");  // As in "bytes 0-99/1000".
  const std::size_t digits = range.find(' ') + 1;
  const auto start =
      is_range ? parse_whole<std::uint64_t>(range.substr(digits, range.find('-') - digits)) : 0;
  const auto size = parse_whole<std::uint64_t>(is_range ? range.substr(range.find('/') + 1)
                                                        : response.header("content-length"));
  constexpr const char* kRemedy = "use a server that answers range requests, or copy the data to a disk";
  if (!start || !size) throw IoError({.file = url.text()}, "its server does not tell its size", kRemedy);
  if (!is_range && *size > kMostBytesWithoutRanges) {
    throw IoError(
        {.file = url.text()},
        fmt::format("is larger than {} MiB, and its server ignores ranges", kMostBytesWithoutRanges >> 20U),
        kRemedy);
  }
  return {*start, *size};
}

std::string tag_of(const HttpResponse& response) {
  const std::string etag = response.header("etag");
  return etag.empty() ? response.header("last-modified") : etag;
}

std::vector<std::string> range_headers(std::uint64_t offset, std::uint64_t size) {
  return {fmt::format("Range: bytes={}-{}", offset, offset + size - 1), "Accept-Encoding: identity"};
}

bool is_missing(const HttpResponse& response) { return response.status == 404 || response.status == 410; }

/// One attempt. `out` is left as the part that is still to come.
HttpResponse receive(Requests& requests, const ObjectVersion& object, std::uint64_t offset,
                     std::span<std::byte>& out) {
  std::vector<std::string> headers = range_headers(offset, out.size());
  // Neither a weak ETag nor a date starts with a quote.
  if (object.tag.starts_with('"')) headers.push_back("If-Match: " + object.tag);
  std::optional<std::uint64_t> to_skip;
  return requests.get(headers, [&](const HttpResponse& response, Bytes piece) {
    if (out.empty()) return false;
    if (!to_skip) {
      const Extent extent = extent_of(response, object.url);
      // Not every server heeds If-Match.
      if (extent.object_size != object.size || tag_of(response) != object.tag)
        throw_object_changed(object.url);
      if (extent.start > offset)
        throw IoError({.file = object.url.text()}, "its server sends other bytes than were asked for",
                      "check the server and any proxy");
      to_skip = offset - extent.start;
    }
    const std::size_t skipped = std::min<std::uint64_t>(*to_skip, piece.size());
    const std::size_t taken = std::min(piece.size() - skipped, out.size());
    *to_skip -= skipped;
    std::memcpy(out.data(), piece.data() + skipped, taken);
    out = out.subspan(taken);
    return true;
  });
}

void fetch_part(const ObjectVersion& object, std::uint64_t offset, std::span<std::byte> out) {
  constexpr std::size_t kHeadwayBytes = 1U << 16U;
  Requests requests(object.url);
  while (true) {
    const std::size_t wanted = out.size();
    const HttpResponse response = receive(requests, object, offset, out);
    if (out.empty()) return;
    if (response.status == 412 || response.status == 416 || is_missing(response))
      throw_object_changed(object.url);
    offset += wanted - out.size();
    if (wanted - out.size() >= kHeadwayBytes) {
      requests.forgive();
    } else {
      requests.back_off(response);
    }
  }
}

}  // namespace

// Not by HEAD, whose refusals give no reason, and which a redirect's signature does not cover.
std::optional<ObjectVersion> fetch_version(const Url& url) {
  Requests requests(url);
  while (true) {
    const HttpResponse response =
        requests.get(range_headers(0, 1), [](const HttpResponse&, Bytes piece) { return piece.size() <= 1; });
    if (is_missing(response)) return std::nullopt;
    // Only an empty object has no first byte.
    if (response.status == 416) return ObjectVersion{url};
    if (response.is_success())
      return ObjectVersion{url, extent_of(response, url).object_size, tag_of(response)};
    requests.back_off(response);
  }
}

void fetch_range(const ObjectVersion& object, std::uint64_t offset, std::span<std::byte> out) {
  constexpr std::size_t kLeastPartBytes = 1U << 20U;
  constexpr std::size_t kMostParts = 8;
  const std::size_t parts = std::clamp<std::size_t>(out.size() / kLeastPartBytes, 1, kMostParts);
  const auto fetch = [&](std::size_t part) {
    const std::size_t start = out.size() * part / parts;
    fetch_part(object, offset + start, out.subspan(start, (out.size() * (part + 1) / parts) - start));
  };
  std::vector<std::future<void>> others;
  for (std::size_t part = 1; part < parts; ++part)
    others.push_back(std::async(std::launch::async, fetch, part));
  fetch(0);
  for (std::future<void>& other : others) other.get();
}

void throw_object_changed(const Url& url) {
  throw IoError({.file = url.text()}, "was changed or deleted while in use",
                "restore it, or start again with the data as it is now");
}

}  // namespace shardwave
