#pragma once

#include <optional>
#include <string>

#include "shardwave/dataio/core/array.h"
#include "shardwave/dataio/formats/hdf5/library.h"

namespace shardwave {

// Both need an Hdf5Lock.

struct NumberType {
  DType dtype = DType::kUInt8;
  bool big_endian = false;
  /// For a type that no DType matches bit for bit, such as a 24-bit integer: what the library converts it to.
  std::optional<hid_t> converted;
};

/// Empty for a type that is not a number.
std::optional<NumberType> number_type(hid_t type);

/// For messages: "float32", "text".
std::string type_name(hid_t type);

}  // namespace shardwave
