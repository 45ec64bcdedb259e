#pragma once

#include "shardwave/dataio/formats/hdf5/hdf5_object.h"

// What Hdf5File::describe and list_chunks do with an open array.
namespace shardwave {

inline constexpr H5Z_filter_t kLzfFilter = 32000;

Hdf5Array describe_array(const Hdf5Object& object);
void list_written_chunks(const Hdf5Object& object, const Hdf5Array& array, const TakeChunk& take);

}  // namespace shardwave
