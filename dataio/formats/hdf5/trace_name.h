#pragma once

#include <string>
#include <string_view>

#include "shardwave/dataio/formats/hdf5/hdf5_array.h"

// A trace's name is the name of an array, or that of a bucket with a numpy index: "bucket0$7,:3,:1200".
namespace shardwave {

inline constexpr std::string_view kTraceNameField = "trace_name";

struct TracePart {
  Box box;
  /// That of the box, without the axes which a single number has picked from.
  Shape shape;
};

std::string_view array_of_trace(std::string_view name);

/// What the name picks from an array of `shape`. Throws DataError without a place.
TracePart part_of_trace(std::string_view name, const Shape& shape);

}  // namespace shardwave
