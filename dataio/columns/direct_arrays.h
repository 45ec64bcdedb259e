#pragma once

#include <span>

#include "shardwave/dataio/table/column.h"

namespace shardwave {

/// A column that can read rows straight into the caller's memory, which saves a copy.
class DirectArrayColumn : public ArrayColumn {
 public:
  /// Fills `out`, which has just their size, with the values of read_stretch(), in the summary's type. False
  /// if they cannot be had without a copy, and then nothing was read.
  virtual bool read_into(std::uint64_t row, const StretchOrAll& stretch, const Storage& storage,
                         std::span<std::byte> out) const = 0;
};

}  // namespace shardwave
