#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "shardwave/dataio/core/array.h"

namespace shardwave {

/// One rank's share of a global batch: the slots from `first_slot` up to `first_slot + size`.
/// The loader never reuses an array's memory while a copy of the Array exists.
struct Batch {
  std::int64_t step = 0;
  std::int64_t epoch = 0;
  std::int64_t first_slot = 0;
  std::int64_t size = 0;
  /// Shares may differ by one, so weight losses by this.
  std::int64_t global_size = 0;

  /// Each column, as (size, ...), and "<column>_length": int64, its frames before the padding.
  /// "row": int64. "start_s": float64, where in its row the crop starts.
  std::map<std::string, Array, std::less<>> arrays;

  /// Throws UsageError for a name that the batch lacks.
  const Array& operator[](std::string_view name) const;
};

}  // namespace shardwave
