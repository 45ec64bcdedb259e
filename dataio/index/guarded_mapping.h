#pragma once

#include <cstddef>

#include "shardwave/dataio/core/checksum.h"
#include "shardwave/dataio/io/file.h"

namespace shardwave {

/// A whole file, mapped for reading. If a page cannot be had, because the file shrank or its server lost it,
/// all of the mapping turns to zeros in place of a SIGBUS. Other SIGBUSes go to the handler that came before.
class GuardedMapping {
 public:
  /// `size` is above 0.
  GuardedMapping(const File& file, std::size_t size);
  GuardedMapping(const GuardedMapping&) = delete;
  GuardedMapping& operator=(const GuardedMapping&) = delete;
  ~GuardedMapping();

  Bytes bytes() const { return bytes_; }

  struct Slot;

 private:
  std::span<std::byte> bytes_;
  Slot* slot_;
};

}  // namespace shardwave
