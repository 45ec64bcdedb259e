#pragma once

#include <filesystem>
#include <string>

#include "shardwave/dataio/core/array.h"

namespace shardwave {

/// Writes a .npy file atomically. numpy has no bfloat16, so that is widened to float32, which loses nothing.
void write_npy(const std::filesystem::path& path, const Array& array);

/// What comes before the row-major values, of any type but bfloat16.
std::string npy_header(DType dtype, const Shape& lengths);
/// numpy has no bfloat16, which float32 holds exactly.
Array as_numpy_type(const Array& array);

}  // namespace shardwave
