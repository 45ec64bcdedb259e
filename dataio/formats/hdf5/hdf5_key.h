#pragma once

#include <string>

#include "shardwave/dataio/options/open_options.h"

namespace shardwave {

/// Where the rows are in an HDF5 file: along the first axis of an array, or among the arrays of a group.
struct Hdf5Key {
  std::string key;
  bool is_group = false;
  /// It has the bytes of an audio file for each row.
  bool holds_clips = false;
  /// Its shape can only be (rows, frames, channels).
  bool has_channels_last = false;
  /// A copy of the file alone would lack its values.
  bool lies_in_other_files = false;
};

/// Looks up `wanted` or, if that is empty, the only thing that can be meant. `has_trace_names`: the metas
/// name an array for each row. Throws DataError or UsageError with what the file does hold.
Hdf5Key choose_hdf5_key(const std::string& path, const std::string& wanted, bool has_trace_names,
                        const OpenOptions& options);

}  // namespace shardwave
