#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "shardwave/dataio/columns/row_checks.h"
#include "shardwave/dataio/options/open_options.h"

namespace shardwave {

/// An HDF5 array whose first axis is the rows.
struct StackedArray {
  std::string path;
  std::string key;
  /// Rows are given as (channels, frames). Otherwise they keep their shape.
  bool as_waveforms = true;
  /// The waveforms are stored as (frames, channels).
  bool channels_last = false;
  /// Limits the column, but not the count that comes with it.
  std::optional<std::uint64_t> max_rows;
};

CountedColumn open_stacked_column(const StackedArray& stacked, const OpenOptions& options);

class Hdf5File;
/// From an attribute of the array or of the file.
std::optional<double> stated_rate_hz(const Hdf5File& file, const std::string& key);

/// Warns of waveforms with more channels than frames.
void warn_if_transposed(const ArraySummary& waveforms, const std::string& path, const Observer& observer);

}  // namespace shardwave
