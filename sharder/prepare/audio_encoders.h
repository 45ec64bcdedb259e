#pragma once

#include <cstdint>
#include <memory>

#include "shardwave/dataio/audio/samples/decoder.h"
#include "shardwave/sharder/prepare/prepare.h"
#include "shardwave/sharder/shards/split_writer.h"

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

/// Stores a clip so that nothing is clipped and no quiet part is lost: as 16-bit samples if it has no others,
/// else as floats if it must be exact, else as 16-bit samples at a scale of its own. `out` has the clip's
/// format, and outlives the encoder.
std::unique_ptr<AudioEncoder> fitting_encoder(bool must_be_exact, EncodedCell& out);

/// Whether the row's codec is known to have changed its samples already.
bool is_lossy(const AudioColumn& audio, std::uint64_t row);

}  // namespace shardwave
