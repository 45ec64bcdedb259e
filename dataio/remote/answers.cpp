#include "shardwave/dataio/remote/answers.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/parse_whole.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave {
namespace {

/// A server that ignores ranges sends all that comes before each.
constexpr std::uint64_t kMostBytesWithoutRanges = 16U << 20U;
constexpr const char* kUseRanges = "use a server that answers range requests, or copy the data to a disk";

[[noreturn]] void throw_other_bytes(const Url& url, const std::string& detail) {
  throw IoError({.file = url.text()}, "its server sends other bytes than were asked for: " + detail,
                "check the server and any proxy");
}

void check_size_without_ranges(std::uint64_t size, const Url& url) {
  if (size <= kMostBytesWithoutRanges) return;
  throw IoError(
      {.file = url.text()},
      fmt::format("is larger than {} MiB, and its server ignores ranges", kMostBytesWithoutRanges >> 20U),
      kUseRanges);
}

/// Text is often stored gzipped under this header, and its readers inflate it.
void check_encoding(const HttpResponse& response, const Url& url) {
  constexpr std::array kCompressions{"gzip", "deflate", "br", "zstd", "compress"};
  constexpr std::array kTextSuffixes{".gz", ".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".txt"};
  const std::string encoding = lower_case(response.header("content-encoding"));
  const std::string path = lower_case(url.path);
  const auto is_used = [&](const char* name) { return encoding.find(name) != std::string::npos; };
  const bool is_text =
      std::ranges::any_of(kTextSuffixes, [&](const char* suffix) { return path.ends_with(suffix); });
  if (std::ranges::any_of(kCompressions, is_used) && !(is_text && is_used("gzip")))
    throw_other_bytes(url, fmt::format("they have the Content-Encoding {}", excerpt(encoding)));
}

/// `range` is like "bytes 0-99/1000".
Extent extent_of_range(std::string_view range, const Url& url, std::uint64_t offset, std::uint64_t size) {
  const auto number_between = [&](std::size_t mark, std::size_t end) {
    return parse_whole<std::uint64_t>(trimmed(range.substr(0, end).substr(std::min(mark + 1, end))));
  };
  const std::size_t slash = std::min(range.find('/'), range.size());
  const std::size_t dash = std::min(range.find('-'), slash);
  const auto first = number_between(range.find_first_of(" ="), dash);
  const auto last = number_between(dash, slash);
  const auto whole = number_between(slash, range.size());
  if (!whole) throw IoError({.file = url.text()}, "its server does not tell its size", kUseRanges);
  if (*whole == 0) return {.body_size = 0, .object_size = 0};
  if (!lower_case(range).starts_with("bytes") || first != offset || !last || *last < offset ||
      *last - offset >= size || *last >= *whole) {
    throw_other_bytes(url, fmt::format("'{}' for bytes {}-{}", excerpt(range), offset, offset + size - 1));
  }
  return {.start = offset, .body_size = *last - offset + 1, .object_size = whole};
}

}  // namespace

Extent extent_of(const HttpResponse& response, const Url& url, std::uint64_t offset, std::uint64_t size) {
  if (response.status != 200 && response.status != 203 && response.status != 206)
    throw_other_bytes(url, fmt::format("it answers {}", response.status));
  check_encoding(response, url);
  const auto length = response.header("transfer-encoding").empty()
                          ? parse_whole<std::uint64_t>(response.header("content-length"))
                          : std::nullopt;
  const std::string range = response.header("content-range");
  // Some servers send a range with the status 200, and some describe the whole object as a range.
  const bool is_whole =
      range.empty() || (length && range == fmt::format("bytes 0-{}/{}", *length - 1, *length));
  if (response.status != 206 && is_whole) {
    check_size_without_ranges(length.value_or(0), url);
    return {.body_size = length, .object_size = length};
  }
  const Extent extent = extent_of_range(range, url, offset, size);
  if (length && length != extent.body_size)
    throw_other_bytes(url, fmt::format("{} bytes as '{}'", *length, excerpt(range)));
  return extent;
}

void check_received(const Extent& extent, std::uint64_t bytes, const Url& url) {
  if (!extent.body_size) check_size_without_ranges(bytes, url);
  if (bytes > extent.body_size.value_or(bytes)) throw_other_bytes(url, "more than its Content-Range says");
}

void check_ended(const HttpResponse& response, const Extent& extent, std::uint64_t bytes, const Url& url) {
  // Without chunks, a short body is a connection that broke.
  if (bytes < extent.body_size.value_or(0) && !response.header("transfer-encoding").empty())
    throw_other_bytes(url, "fewer than its Content-Range says");
}

}  // namespace shardwave
