#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "shardwave/dataio/audio/samples/decoder.h"

namespace shardwave {

struct MixedTrack {
  std::unique_ptr<AudioDecoder> clip;
  std::int64_t start_frame = 0;
  /// Unset: it has the channels of the mix, or else one that goes into each of them.
  std::optional<int> first_channel;
  /// If set, the track is scaled so that its mean power lies so far below the reference's.
  std::optional<double> snr_db;
  double gain = 1;
};

/// The sum of the tracks, which is silence where there is none.
std::unique_ptr<AudioDecoder> mix_of(std::vector<MixedTrack> tracks, std::size_t reference,
                                     const AudioFormat& format);

}  // namespace shardwave
