#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "shardwave/dataio/core/array.h"
#include "shardwave/dataio/io/byte_source.h"

namespace shardwave {

/// Some positions along one axis of an array, within its bounds.
struct Stretch {
  std::size_t axis = 0;
  std::int64_t first = 0;
  std::int64_t count = 0;
};

using StretchOrAll = std::optional<Stretch>;

/// Shares the memory if the stretch is all of it.
Array slice(const Array& whole, const StretchOrAll& stretch);

/// With zeros after it along `axis`.
Array padded(const Array& array, std::size_t axis, std::int64_t length);

/// A row-major array that is all of `bytes`.
struct RawArray {
  ByteSourcePtr bytes;
  DType dtype = DType::kUInt8;
  Shape shape;

  /// Reads little more than the stretch.
  Array read(const StretchOrAll& stretch) const;
  void will_read(const StretchOrAll& stretch) const;
};

}  // namespace shardwave
