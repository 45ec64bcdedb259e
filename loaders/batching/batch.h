#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/core/array.h"
#include "shardwave/dataio/core/error.h"

namespace shardwave {

/// A row that could not be read, and what took its slot.
struct BadRow {
  std::int64_t slot = 0;
  std::size_t source = 0;
  std::uint64_t row = 0;
  /// Unset in an evaluation, where the slot is masked.
  std::optional<std::uint64_t> substitute;
  DataError fault;
};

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
  /// "row": int64. "start_s": float64, where in its row the crop starts. Each number field, and where the
  /// options call for them "source", "mask", "speed" and "start_frame". What transforms add comes like a
  /// column. With `views`, all that differs between a row's crops is (size, views, ...).
  std::map<std::string, Array, std::less<>> arrays;
  /// Each text column and text field.
  std::map<std::string, std::vector<std::string>, std::less<>> texts;
  /// By slot.
  std::vector<BadRow> bad_rows;

  /// Throws UsageError for a name that the batch lacks.
  const Array& operator[](std::string_view name) const;
};

}  // namespace shardwave
