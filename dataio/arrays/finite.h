#pragma once

#include <span>

#include "shardwave/dataio/core/array.h"

namespace shardwave {

/// Whether none of the values, which are aligned, is NaN or infinite.
bool all_finite(DType dtype, std::span<const std::byte> values);

}  // namespace shardwave
