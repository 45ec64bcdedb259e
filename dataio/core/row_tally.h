#pragma once

#include <cstdint>

namespace shardwave {

/// How many rows have some trait, and which is the first.
struct RowTally {
  std::uint64_t count = 0;
  std::uint64_t first = 0;

  void add(std::uint64_t row) {
    if (count++ == 0) first = row;
  }
};

}  // namespace shardwave
