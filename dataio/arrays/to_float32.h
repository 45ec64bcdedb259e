#pragma once

#include "shardwave/dataio/core/array.h"

namespace shardwave {

/// The nearest values, unscaled. Shares the memory of a float32 array. Throws UsageError for complex numbers.
Array to_float32(const Array& array);

}  // namespace shardwave
