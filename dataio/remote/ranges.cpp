#include "shardwave/dataio/remote/ranges.h"

#include <fmt/core.h>

#include <algorithm>
#include <future>
#include <vector>

#include "shardwave/dataio/remote/answers.h"
#include "shardwave/dataio/remote/listing.h"
#include "shardwave/dataio/remote/requests.h"

namespace shardwave {
namespace {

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
  const std::span<std::byte> room = out;
  std::optional<Extent> extent;
  std::uint64_t received = 0;
  HttpResponse answer = requests.get(headers, [&](const HttpResponse& response, Bytes piece) {
    if (!extent) {
      // Not every server heeds If-Match. On the hub the URL names a commit, whose files never change.
      if (!object.url.is_hub() && stamp_of_object(object.stamp.size, tag_of(response)) != object.stamp)
        throw_object_changed(object.url);
      extent = extent_of(response, object.url, offset, room.size());
      if (extent->object_size.value_or(object.stamp.size) != object.stamp.size)
        throw_object_changed(object.url);
    }
    const std::uint64_t position = extent->start + received;
    received += piece.size();
    check_received(*extent, received, object.url);
    // Only its end tells the size of an object that comes in chunks.
    if (out.empty()) return !extent->object_size;
    piece = piece.subspan(std::min<std::uint64_t>(offset - std::min(offset, position), piece.size()));
    const std::size_t taken = std::min(piece.size(), out.size());
    std::ranges::copy(piece.first(taken), out.begin());
    out = out.subspan(taken);
    return true;
  });
  if (!extent || answer.fault != HttpFault::kNone) return answer;
  check_ended(answer, *extent, received, object.url);
  if (!extent->object_size && received != object.stamp.size) throw_object_changed(object.url);
  return answer;
}

void fetch_part(const ObjectVersion& object, std::uint64_t offset, std::span<std::byte> out) {
  constexpr std::size_t kHeadwayBytes = 1U << 16U;
  Requests requests(object.url);
  while (true) {
    const std::size_t wanted = out.size();
    const HttpResponse response = receive(requests, object, offset, out);
    if (out.empty()) return;
    if (response.status == 412 || response.status == 416 || (is_missing(response) && !object.url.is_hub()))
      throw_object_changed(object.url);
    offset += wanted - out.size();
    // A server may give less than is asked for, and that is no failure.
    if (wanted - out.size() >= (response.fault == HttpFault::kNone ? 1 : kHeadwayBytes)) {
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
    std::uint64_t received = 0;
    const HttpResponse response =
        requests.get(range_headers(0, 1), [&](const HttpResponse& head, Bytes piece) {
          const Extent extent = extent_of(head, url, 0, 1);
          received += piece.size();
          check_received(extent, received, url);
          return !extent.object_size || received <= 1;
        });
    if (is_missing(response)) return std::nullopt;
    // Only an empty object has no first byte.
    const std::string range = response.header("content-range");
    if (response.status == 416 && (range.empty() || range.ends_with("/0")))
      return ObjectVersion{url, stamp_of_object(0, "")};
    if (response.is_success()) {
      const std::optional<std::uint64_t> size = extent_of(response, url, 0, 1).object_size;
      const std::string tag = size.value_or(received) == 0 ? "" : tag_of(response);
      if (size || response.fault == HttpFault::kNone)
        return ObjectVersion{url, stamp_of_object(size.value_or(received), tag), tag};
    }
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
  throw ObjectChanged({.file = url.text()}, "was changed or deleted while in use",
                      "restore it, or start again with the data as it is now");
}

}  // namespace shardwave
