#pragma once

#include <cstdint>

#include "shardwave/dataio/columnar/values/blocks.h"

namespace shardwave::columnar {

enum class Codec : std::uint8_t {
  kNone,
  kSnappy,
  kGzip,
  kZstd,
  kLz4Block,
  /// Blocks behind their sizes, as Hadoop frames them. Some writers put a bare block under this name.
  kLz4Hadoop,
  kLz4Frame,
};

/// Whether a value can be read without the rest of its page.
inline bool can_be_entered(Codec codec) { return codec == Codec::kNone || codec == Codec::kSnappy; }

/// Throws DataError unless `stored` comes to just `size` bytes.
Block decompress(Codec codec, const Block& stored, std::uint64_t size);

}  // namespace shardwave::columnar
