#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "shardwave/dataio/columns/file_table.h"
#include "shardwave/dataio/table/table.h"

namespace shardwave {

/// What one file suggests for all rows.
struct ExampleColumns {
  std::vector<LazyColumn> columns;
  /// Given only if this example is chosen.
  std::vector<std::string> warnings;
};

/// The first columns that `columns_like` makes of two files, so that one odd file does not decide; else those
/// of the first file for which it throws no DataError. Tried are the rows from `first_row` on, and then an
/// even sample of the rest. If all fail, the first fault is thrown.
std::vector<LazyColumn> columns_by_example(
    const RowFiles& files, std::uint64_t first_row, const Observer& observer,
    const std::function<ExampleColumns(const ByteSourcePtr&)>& columns_like);

}  // namespace shardwave
