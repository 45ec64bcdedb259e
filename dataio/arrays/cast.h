#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "shardwave/dataio/core/array.h"

namespace shardwave {

/// In the order of the enumerators.
std::vector<std::string> dtype_names();

bool is_floating(DType dtype);

/// Calls `use` with a value of the C++ type of a whole `dtype`.
template <class Use>
auto with_whole_type(DType dtype, const Use& use) {
  switch (dtype) {
    case DType::kInt8:
      return use(std::int8_t{});
    case DType::kInt16:
      return use(std::int16_t{});
    case DType::kUInt16:
      return use(std::uint16_t{});
    case DType::kInt32:
      return use(std::int32_t{});
    case DType::kUInt32:
      return use(std::uint32_t{});
    case DType::kInt64:
      return use(std::int64_t{});
    case DType::kUInt64:
      return use(std::uint64_t{});
    default:
      return use(std::uint8_t{});
  }
}

/// Real numbers can become any floating type, and whole ones any other whole type but bool.
bool can_cast(DType from, DType to);

/// The nearest values, unscaled. Shares the memory if the type stays. Throws DataError for a whole number
/// that does not fit.
Array cast(const Array& array, DType to);

bool all_finite(const Array& array);

/// As numpy.moveaxis, for a `to` that is the first axis or the last. Shares the memory if no value moves.
Array with_axis_moved(const Array& array, std::size_t from, std::size_t to);

}  // namespace shardwave
