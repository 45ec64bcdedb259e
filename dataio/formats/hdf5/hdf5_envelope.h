#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "shardwave/dataio/core/array.h"

namespace shardwave {

/// What makes row-major values an HDF5 file with one contiguous array: `head`, the values, then `tail`.
/// So the values need not pass through libhdf5, and the file can be written like any other.
struct Hdf5Envelope {
  std::string head;
  std::string tail;
};

/// `rate_hz` becomes the array's attribute "sample_rate". A sparse file is made at `scratch` and removed.
Hdf5Envelope hdf5_envelope(const std::string& key, DType dtype, const Shape& shape,
                           std::optional<double> rate_hz, const std::filesystem::path& scratch);

/// Whether hdf5_envelope() takes that type.
bool hdf5_can_write(DType dtype);

}  // namespace shardwave
