#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "shardwave/dataio/arrays/zip.h"
#include "shardwave/dataio/core/array.h"
#include "shardwave/dataio/core/error.h"

namespace shardwave {

/// Where and how one array lies in a .npy, .npz or .pt file.
struct ArrayEntry {
  /// Empty for the only content of a file.
  std::string name;
  DType dtype = DType::kUInt8;
  Shape shape;
  /// In values, one for each axis.
  Shape strides;
  bool big_endian = false;
  /// The bytes among which the values lie. Several tensors may share them.
  Extent extent;
  /// Of the first value, in bytes from the start of the extent.
  std::uint64_t offset = 0;
  /// Why this array cannot be read, although others in its file may be. Only `name` is valid beside it.
  std::optional<DataError> fault;
};

/// The strides of values that lie without gaps. The shape is within kMaxArrayBytes.
Shape dense_strides(const Shape& shape, bool fortran_order);

/// Throws DataError, naming `file`, unless the array is within the limits and its values within its extent.
void check_layout(const ArrayEntry& stored, const std::string& file);

/// The values, row-major and in native byte order. Throws the array's fault, if it has one.
Array read_array(const ByteSource& file, const ArrayEntry& stored);

/// A copy with the axes in reverse order.
Array transposed(const Array& array);

/// The same memory under a shape with as many values.
Array reshaped(const Array& array, Shape shape);

void swap_byte_order(DType dtype, std::span<std::byte> values);

}  // namespace shardwave
