#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace shardwave {

struct PlannedRow {
  std::uint64_t row = 0;
  /// 0 if rows are not cut.
  std::int64_t segment = 0;
};

/// A run of the planned rows, all from one split of the source. It is written, and so resumed, as one.
struct Part {
  std::uint64_t split = 0;
  std::uint64_t first = 0;
  std::uint64_t rows = 0;
  /// An estimate.
  std::uint64_t bytes = 0;
};

struct Plan {
  std::vector<PlannedRow> rows;
  std::vector<Part> parts;
  /// JSON that the merge gets back.
  std::string notes = "{}";
};

}  // namespace shardwave
