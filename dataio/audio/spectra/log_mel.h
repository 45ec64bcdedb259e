#pragma once

#include <cstdint>
#include <span>

#include "shardwave/dataio/audio/spectra/band_kernel.h"
#include "shardwave/dataio/audio/spectra/mel_settings.h"
#include "shardwave/dataio/core/array.h"

namespace shardwave {

/// Computes log-mel features. Immutable.
class LogMel {
 public:
  /// Throws UsageError for settings that make no sense.
  explicit LogMel(const MelSettings& settings);

  /// What `pad_seconds` makes of shorter clips. 0 if nothing is padded.
  std::int64_t padded_samples() const;
  std::int64_t frames_for(std::int64_t samples) const;
  /// Those of them that are not there only because of `pad_seconds`.
  std::int64_t valid_frames_for(std::int64_t samples) const;

  /// float32 (bands, frames).
  Array operator()(std::span<const float> samples) const;

 private:
  /// The samples of the first frame that lie before the clip.
  std::int64_t lead() const;
  void extend(std::span<const float> samples, std::span<float> out) const;

  MelSettings settings_;
  BandKernel kernel_;
};

}  // namespace shardwave
