#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "shardwave/dataio/io/byte_source.h"

namespace shardwave {

/// Turns many small reads that move forward through a file into few large ones. One thread at a time.
class ReadWindow {
 public:
  explicit ReadWindow(const ByteSource& source) : source_(source) {}

  /// `size` bytes from `offset`, or fewer at the end of the file. They are valid until the next call.
  std::string_view view(std::uint64_t offset, std::uint64_t size) {
    return from(offset, size).substr(0, size);
  }

  /// Like view(), with all that the window holds beyond them.
  std::string_view from(std::uint64_t offset, std::uint64_t size) {
    const std::uint64_t end = std::min(source_.size(), offset + size);
    if (offset >= end) return {};
    if (offset < start_ || end > start_ + bytes_.size()) {
      const std::uint64_t ahead = std::min({offset + kAheadBytes, ahead_end_, source_.size()});
      fill(offset, std::max(end, ahead));
    }
    return std::string_view(bytes_).substr(offset - start_);
  }

  /// Nothing past `end` is read unless it is asked for.
  void read_ahead_to(std::uint64_t end) { ahead_end_ = end; }

 private:
  static constexpr std::uint64_t kAheadBytes = 256 << 10;

  void fill(std::uint64_t begin, std::uint64_t end) {
    std::string bytes = std::move(bytes_);  // A read that fails leaves the window empty.
    bytes_.clear();
    bytes.resize(end - begin);
    source_.read(begin, std::as_writable_bytes(std::span(bytes)));
    bytes_ = std::move(bytes);
    start_ = begin;
  }

  const ByteSource& source_;
  std::string bytes_;
  std::uint64_t start_ = 0;
  std::uint64_t ahead_end_ = source_.size();
};

}  // namespace shardwave
