#pragma once

#include "shardwave/dataio/formats/hdf5/hdf5_object.h"
#include "shardwave/dataio/io/byte_source.h"

// What Hdf5File::describe, list_chunks and glance_at do with an open array.
namespace shardwave {

inline constexpr H5Z_filter_t kBloscFilter = 32001;
inline constexpr H5Z_filter_t kZstdFilter = 32015;
inline constexpr H5Z_filter_t kLzfFilter = 32000;

Hdf5Array describe_array(const Hdf5Object& object);
void list_written_chunks(const Hdf5Object& object, const Hdf5Array& array, const TakeChunk& take);

/// A guess at what an array of any type holds, from its first row. It needs an Hdf5Lock.
ArrayContents glance_at_array(const Hdf5Object& array);

/// See Hdf5File::locate_byte_strings(). `base` is the size of the file's user block.
std::vector<FileRange> locate_strings_of(const Hdf5Object& array, const ByteSource& file, std::uint64_t base);

}  // namespace shardwave
