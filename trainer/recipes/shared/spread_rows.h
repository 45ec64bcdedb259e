#pragma once

#include <algorithm>
#include <cstdint>

#include "shardwave/dataio/dataset.h"

namespace shardwave {

/// How many rows of a split have their values checked before step 0.
inline constexpr std::uint64_t kRowsChecked = 256;

/// Calls `visit` with at most `most` evenly spread rows. A row for which it throws DataError is passed over,
/// since that is for the loader to report or to replace.
template <class Visit>
void for_spread_rows(const Dataset& split, std::uint64_t most, const Visit& visit) {
  const std::uint64_t count = std::min(split.rows(), most);
  for (std::uint64_t i = 0; i < count; ++i) {
    try {
      visit(i * split.rows() / count);
    } catch (const DataError&) {
      continue;
    }
  }
}

}  // namespace shardwave
