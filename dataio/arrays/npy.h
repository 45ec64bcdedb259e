#pragma once

#include <cstdint>
#include <string_view>

#include "shardwave/dataio/core/array.h"
#include "shardwave/dataio/io/byte_source.h"

namespace shardwave {

struct NpyHeader {
  DType dtype = DType::kUInt8;
  Shape shape;
  /// swap_byte_order() in array_entry.h makes such values native.
  bool big_endian = false;
  /// The first axis varies fastest.
  bool fortran_order = false;
  /// Where the values start.
  std::uint64_t data_offset = 0;
};

/// Whether a file that starts with `head` is a .npy file.
bool is_npy(std::string_view head);

/// Reads versions 1 to 3. Throws DataError for a damaged header, a type that is not a number, or a file too
/// short for its shape. The array may be larger than kMaxArrayBytes.
NpyHeader read_npy_header(const ByteSource& source);

/// The first letter of a type's name, and its size: "f4". numpy has no bfloat16.
std::string npy_type_code(DType dtype);

}  // namespace shardwave
