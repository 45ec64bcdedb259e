#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "shardwave/dataio/audio/convert.h"
#include "shardwave/dataio/core/json_fwd.h"
#include "shardwave/dataio/dataset.h"

namespace shardwave {

/// A stretch of a value that runs in time. It ends early where the row does.
struct ViewOptions {
  std::optional<double> offset_s;
  std::optional<double> seconds;
  AudioTarget audio;

  bool changes_form() const {
    return audio.sample_rate || audio.channels || audio.resampler != ResamplerKind::kAuto;
  }
  bool crops() const { return offset_s || seconds; }
};

OptionTable options_of(ViewOptions& view);

struct ColumnValue {
  /// Audio is float32 (channels, frames).
  Array array;
  /// Set for audio.
  std::optional<int> sample_rate_hz;
};

/// Throws UsageError for a row, column or stretch that the dataset does not have.
ColumnValue read_value(const Dataset& dataset, std::uint64_t row, const std::string& column,
                       const ViewOptions& view);

/// The same for listening: audio or a waveform, as float32 (channels, frames) with a full scale of 1.
ColumnValue read_sound(const Dataset& dataset, std::uint64_t row, const std::string& column,
                       const ViewOptions& view);

/// The row's metas, and the form of its value in one column or in all. Text is given whole.
Json describe_row(const Dataset& dataset, std::uint64_t row, const std::optional<std::string>& column,
                  const ViewOptions& view);

}  // namespace shardwave
