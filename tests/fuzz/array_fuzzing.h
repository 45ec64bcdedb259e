#pragma once

#include <cstdint>
#include <string>

#include "shardwave/dataio/arrays/array_file.h"

namespace shardwave::test {

/// Reads the first arrays of `listing`, whose storages lie in `file`.
inline void read_some_arrays(const ByteSource& file, const ArrayListing& listing) {
  int left = 8;
  for (const ArrayEntry& entry : listing.arrays) {
    // Large views of a few bytes are allowed, and would only slow the search.
    if (entry.fault || array_bytes(entry.dtype, entry.shape) > 1U << 20U) continue;
    if (left-- == 0) return;
    const Array array = read_array(file, entry);
    if (array.shape() != entry.shape) __builtin_trap();
    checksum(array.bytes());
  }
}

inline void read_array_file(std::string bytes) {
  try {
    const ByteSourcePtr file = in_memory("file", std::move(bytes));
    read_some_arrays(*file, {.arrays = ArrayFile(file).arrays()});
  } catch (const DataError&) {
    return;
  }
}

}  // namespace shardwave::test
