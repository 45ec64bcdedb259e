#pragma once

#include <vector>

#include "shardwave/dataio/columnar/values/snappy_entries.h"

namespace shardwave::columnar {

/// The bytes that `entries`, whose offsets are those in `file`, give end to end. A read of any part is one
/// read of the file.
ByteSourcePtr open_snappy_value(ByteSourcePtr file, std::vector<SnappyEntry> entries);

}  // namespace shardwave::columnar
