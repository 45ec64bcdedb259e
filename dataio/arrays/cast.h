#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/core/array.h"

namespace shardwave {

/// In the order of the enumerators.
std::vector<std::string> dtype_names();

bool is_floating(DType dtype);

/// Real numbers can become any floating type, and whole ones any other whole type but bool.
bool can_cast(DType from, DType to);

/// The nearest values, unscaled. Shares the memory if the type stays. Throws DataError for a whole number
/// that does not fit.
Array cast(const Array& array, DType to);

bool all_finite(const Array& array);

/// As numpy.moveaxis, for a `to` that is the first axis or the last. Shares the memory if no value moves.
Array with_axis_moved(const Array& array, std::size_t from, std::size_t to);

}  // namespace shardwave
