#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "shardwave/dataio/core/checksum.h"

namespace shardwave {

/// Bytes that can be read at any offset, from several threads at once, wherever they are kept.
class ByteSource {
 public:
  virtual ~ByteSource() = default;

  /// The user's name for these bytes, for messages.
  virtual const std::string& name() const = 0;
  virtual std::uint64_t size() const = 0;

  /// Fills `out`. Throws DataError if the range passes size(), and IoError if the read fails.
  void read(std::uint64_t offset, std::span<std::byte> out) const;
  /// Up to `limit` bytes from `offset`; fewer at the end.
  std::string read_text(std::uint64_t offset, std::uint64_t limit) const;

  /// Reads that begin and end at multiples of this, or end at size(), save a copy.
  virtual std::uint64_t read_unit() const { return 1; }

  /// A hint, by which a cache learns what to fetch ahead. The range may pass the end.
  virtual void will_read(std::uint64_t /*offset*/, std::uint64_t /*size*/) const {}

 private:
  /// The range is within size() and not empty.
  virtual void read_within(std::uint64_t offset, std::span<std::byte> out) const = 0;
};

using ByteSourcePtr = std::shared_ptr<const ByteSource>;

ByteSourcePtr in_memory(std::string name, std::string bytes);

/// A range of `whole` under its own name. Throws DataError if the range passes the end.
ByteSourcePtr part_of(ByteSourcePtr whole, std::uint64_t offset, std::uint64_t size, std::string name);

}  // namespace shardwave
