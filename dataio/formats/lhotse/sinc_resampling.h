#pragma once

#include <memory>

#include "shardwave/dataio/audio/samples/decoder.h"

namespace shardwave {

/// `clip` as if it had the rate `from_hz`, resampled to `to_hz`, by the short filter that Lhotse has from
/// torchaudio: a sinc of six zero crossings each way, under a Hann window. Our own resampler has a better
/// one, but a cut means the samples that Lhotse gives. The declared rate stays as it is.
std::unique_ptr<AudioDecoder> resampled_as_by_lhotse(std::unique_ptr<AudioDecoder> clip, int from_hz,
                                                     int to_hz);

}  // namespace shardwave
