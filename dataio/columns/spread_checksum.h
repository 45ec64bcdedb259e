#pragma once

#include <cstdint>

#include "shardwave/dataio/io/byte_source.h"

namespace shardwave {

/// The checksum of all `bytes` if there are at most `most_bytes`, and else of five short blocks that are
/// spread evenly from their start to their end. Stored formats depend on it.
std::uint64_t spread_checksum(const ByteSource& bytes, std::uint64_t most_bytes);

}  // namespace shardwave
