#pragma once

#include "shardwave/dataio/formats/hdf5/hdf5_array.h"

namespace shardwave {

/// Undoes the filters of one chunk, which must then have `size` bytes. Throws DataError without a place.
/// If there is `room` for them, the result may lie in it.
Array decode_chunk(Array stored, const ArrayEncoding& encoding, std::uint64_t skipped_filters,
                   std::size_t size, std::span<std::byte> room = {});

}  // namespace shardwave
