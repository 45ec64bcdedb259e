#pragma once

#include <cstdint>

#include "shardwave/dataio/column.h"

namespace shardwave {

/// Changes when the column's files are rewritten, even at the same size, and is the same for a copy of them.
/// It is a checksum of samples of their bytes.
std::uint64_t content_of(const Column& column);

}  // namespace shardwave
