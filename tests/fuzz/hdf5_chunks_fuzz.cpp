#include <cstdint>
#include <string>
#include <vector>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/formats/hdf5/byte_strings.h"
#include "shardwave/dataio/formats/hdf5/chunk_filters.h"

// The input is a chunk in Zstandard or Blosc, and also a file that starts with a reference into its heaps.
// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's entry point.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace shardwave;
  const std::string bytes(data, data + size);
  for (const ChunkFilter filter : {ChunkFilter::kZstd, ChunkFilter::kBlosc}) {
    const std::size_t plain_size = stated_size(filter, bytes_of(bytes));
    if (plain_size == 0 || plain_size > 1U << 20U) continue;
    std::vector<std::byte> plain(plain_size);
    unpack_chunk(filter, bytes_of(bytes), plain);
  }
  try {
    for (const FileRange& range :
         locate_in_heaps(*in_memory("file", bytes), 0, bytes.substr(0, kHeapReferenceBytes))) {
      if (range.offset + range.size > size) __builtin_trap();
    }
  } catch (const DataError&) {
    return 0;
  }
  return 0;
}
