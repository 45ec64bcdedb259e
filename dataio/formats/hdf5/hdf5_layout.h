#pragma once

#include "shardwave/dataio/formats/hdf5/hdf5_object.h"

// What Hdf5File::describe, list_chunks and glance_at do with an open array.
namespace shardwave {

inline constexpr H5Z_filter_t kLzfFilter = 32000;

Hdf5Array describe_array(const Hdf5Object& object);
void list_written_chunks(const Hdf5Object& object, const Hdf5Array& array, const TakeChunk& take);

/// A guess at what an array of any type holds, from its first row. It needs an Hdf5Lock.
ArrayContents glance_at_array(const Hdf5Object& array);

}  // namespace shardwave
