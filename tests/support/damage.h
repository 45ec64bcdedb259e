#pragma once

#include <cstdint>
#include <string>

#include "shardwave/dataio/core/random.h"

namespace shardwave::test {

inline std::string random_bytes(RandomKey key, std::uint64_t size) {
  std::string bytes(size, '\0');
  for (std::uint64_t i = 0; i < size; ++i) bytes[i] = static_cast<char>(key.with(i).bits());
  return bytes;
}

/// `bytes`, which are not empty, with one to three of them overwritten.
inline std::string damaged(std::string bytes, RandomKey key) {
  for (std::uint64_t i = 0; i <= key.below(3); ++i) {
    const RandomKey change = key.with(i);
    bytes[change.below(bytes.size())] =
        static_cast<char>(change.with(0).below(3) == 0 ? 0xFF : change.bits());
  }
  return bytes;
}

}  // namespace shardwave::test
