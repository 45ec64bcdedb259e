#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "shardwave/dataio/columnar/values/cursor.h"

// The two ways in which Parquet packs integers. All throw DataError.
namespace shardwave::columnar {

/// The first `count` numbers in runs, each of one repeated number or of packed ones.
template <class Number>
std::vector<Number> decode_runs(std::string_view runs, std::uint64_t bits, std::uint64_t count);

/// A run's start, in bytes and in numbers.
struct RunStart {
  std::uint64_t offset = 0;
  std::uint64_t first = 0;
};

/// Those of the runs that hold the first `count` numbers, and then their end.
std::vector<RunStart> find_runs(std::string_view runs, std::uint64_t bits, std::uint64_t count);

/// DELTA_BINARY_PACKED, which must state at most `most` numbers. The sums wrap around.
std::vector<std::uint64_t> take_deltas(Cursor& in, std::uint64_t most);

}  // namespace shardwave::columnar
