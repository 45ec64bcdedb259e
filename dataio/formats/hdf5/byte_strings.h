#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "shardwave/dataio/formats/hdf5/hdf5_array.h"
#include "shardwave/dataio/io/byte_source.h"

// HDF5 keeps values of varying length in heaps, and libhdf5 does not tell where. These find out.
namespace shardwave {

/// A length, the address of a heap, and a number in it.
inline constexpr std::size_t kHeapReferenceBytes = 16;

/// Where the bytes lie that `references` stand for. Addresses count from `base`. Throws DataError.
std::vector<FileRange> locate_in_heaps(const ByteSource& file, std::uint64_t base,
                                       std::string_view references);

}  // namespace shardwave
