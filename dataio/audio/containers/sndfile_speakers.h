#pragma once

#include <span>
#include <string>

#include "shardwave/dataio/audio/samples/decoder.h"
#include "shardwave/dataio/io/byte_source.h"

namespace shardwave {

struct SndfileSpeakers {
  Speakers speakers = 0;
  /// For each channel in WAV's order, its place in the file. Empty if the two are the same.
  std::string order;
};

/// `map` is libsndfile's channel map, or empty if it has none.
SndfileSpeakers sndfile_speakers(const ByteSource& source, std::span<const int> map, int channels);

}  // namespace shardwave
