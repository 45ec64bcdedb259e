#pragma once

#include <memory>
#include <optional>

#include "shardwave/dataio/audio/convert/resampler.h"
#include "shardwave/dataio/audio/samples/decoder.h"
#include "shardwave/dataio/options/option.h"

namespace shardwave {

/// The form in which clips are wanted. What is unset stays as it is stored.
struct AudioTarget {
  std::optional<int> sample_rate;
  std::optional<int> channels;
  ResamplerKind resampler = ResamplerKind::kAuto;

  /// Throws UsageError for values beyond the limits.
  void check() const;
  AudioFormat applied_to(const AudioFormat& stored) const;
};

OptionTable options_of(AudioTarget& target);

/// A clip at another rate and channel count. A range equals that slice of the whole converted clip, and only
/// the frames that it depends on are decoded. A read throws DataError if the channels cancel in a mix to
/// mono.
std::unique_ptr<AudioDecoder> converted(std::unique_ptr<AudioDecoder> stored, const AudioTarget& target);

}  // namespace shardwave
