#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "shardwave/dataio/core/array.h"

// The lossy code of the lilcom package, in which Lhotse stores features.
namespace shardwave {

/// A run of zeros takes a few bits however long it is, so the size of the input bounds nothing.
inline constexpr std::uint64_t kMaxLilcomValues = std::uint64_t{1} << 28U;

/// From the first hundred bytes or so. Both throw DataError, naming `file`, for anything but such a code.
Shape lilcom_shape(std::string_view head, const std::string& file);
/// The float32 values, bit for bit as lilcom.decompress() gives them.
Array decompress_lilcom(std::string_view code, const std::string& file);

}  // namespace shardwave
