#pragma once

#include <string>

#include "shardwave/dataio/columns/row_checks.h"

// Files of equal rows, end to end. They are read by range, never mapped, so one that shrinks gives an
// IoError.
namespace shardwave {

/// What a file without a header does not say of itself.
struct MemmapLayout {
  DType dtype = DType::kUInt8;
  /// Of one row. No length is 0.
  Shape shape;
  bool big_endian = false;
};

/// Throws DataError, with both sizes, unless the file is a whole number of rows.
CountedColumn open_memmap_column(const std::string& path, const MemmapLayout& layout);

/// A .npy file whose first axis is the rows.
CountedColumn open_npy_column(const std::string& path);

}  // namespace shardwave
