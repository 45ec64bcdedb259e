#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "shardwave/dataio/columns/file_table.h"
#include "shardwave/dataio/table.h"

namespace shardwave {

/// What `columns_like` makes of the first file for which it throws no DataError. Tried are the rows from
/// `first_row` on, and then an even sample of the rest. If all fail, the first fault is thrown.
std::vector<LazyColumn> columns_by_example(
    const RowFiles& files, std::uint64_t first_row,
    const std::function<std::vector<LazyColumn>(const ByteSourcePtr&)>& columns_like);

}  // namespace shardwave
