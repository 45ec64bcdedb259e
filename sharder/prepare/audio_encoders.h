#pragma once

#include <cstdint>
#include <memory>

#include "shardwave/dataio/audio/samples/decoder.h"
#include "shardwave/sharder/prepare/prepare.h"
#include "shardwave/sharder/shards/spool.h"

namespace shardwave {

/// Turns a clip that arrives in order into the bytes of a cell.
class AudioEncoder {
 public:
  virtual ~AudioEncoder() = default;
  /// Returns how many of the samples it had to clip.
  virtual std::uint64_t add(const Planar& samples) = 0;
  virtual void finish() {}
};

/// All but pcm16, flac and flac24 give float32. `out` outlives the encoder.
std::unique_ptr<AudioEncoder> audio_encoder(Encoding encoding, const AudioFormat& format, Speakers speakers,
                                            Spool& out);

}  // namespace shardwave
