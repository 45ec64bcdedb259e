#pragma once

#include <string>
#include <vector>

#include "shardwave/dataio/table/table.h"

namespace shardwave {

/// Makes each audio column of `table`, and a "waveform" of (channels, frames), give only these channels, in
/// this order. Throws UsageError, which names `source`, if there is no such column.
void select_channels(Table& table, const std::vector<int>& channels, const std::string& source);

}  // namespace shardwave
