#pragma once

#include "shardwave/dataio/core/checksum.h"
#include "shardwave/dataio/formats/hdf5/hdf5_array.h"

namespace shardwave {

/// Undoes the filters of one chunk, which must then have `size` bytes. Throws DataError without a place.
/// If there is `room` for them, the result may lie in it.
Array decode_chunk(Array stored, const ArrayEncoding& encoding, std::uint64_t skipped_filters,
                   std::size_t size, std::span<std::byte> room = {});

/// What a chunk in Zstandard or Blosc says that it holds. 0 if it is damaged, or does not say.
std::size_t stated_size(ChunkFilter filter, Bytes packed);
/// Whether a filter that compresses gives just enough to fill `out`. Blosc needs a stated_size() first.
bool unpack_chunk(ChunkFilter filter, Bytes packed, std::span<std::byte> out);

}  // namespace shardwave
