#pragma once

#include <cstdint>
#include <memory>

#include "shardwave/dataio/audio/samples/decoder.h"

namespace shardwave {

/// The bits of Speakers, in the order in which their channels come.
enum class Speaker : std::uint8_t {
  kFrontLeft,
  kFrontRight,
  kCentre,
  kLfe,
  kBackLeft,
  kBackRight,
  kLeftOfCentre,
  kRightOfCentre,
  kBackCentre,
  kSideLeft,
  kSideRight,
  kTopCentre,
  kTopFrontLeft,
  kTopFrontCentre,
  kTopFrontRight,
  kTopBackLeft,
  kTopBackCentre,
  kTopBackRight,
};

constexpr Speakers bit_of(Speaker speaker) { return Speakers{1} << static_cast<unsigned>(speaker); }

/// The layout that FLAC, Vorbis and Opus define for 3 to 8 channels, and else 0.
Speakers usual_speakers(int channels);

/// What a channel mask says of `channels` channels. 0 if it leaves one of them without a loudspeaker, and for
/// plain mono and stereo, which need no layout.
Speakers speakers_in_mask(std::uint64_t mask, int channels);

/// `clip`, which states no layout, as one that states `speakers`.
std::unique_ptr<AudioDecoder> with_speakers(std::unique_ptr<AudioDecoder> clip, Speakers speakers);

}  // namespace shardwave
