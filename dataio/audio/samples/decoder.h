#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "shardwave/dataio/audio/samples/planar.h"

namespace shardwave {

struct AudioFormat {
  std::int64_t frames = 0;
  int sample_rate_hz = 0;
  int channels = 0;

  double seconds() const { return static_cast<double>(frames) / sample_rate_hz; }
  bool operator==(const AudioFormat&) const = default;
};

/// Throws DataError unless `format`, which `file` claims, has audio in it and is within the limits.
void check_audio_format(const AudioFormat& format, const std::string& file);

/// Throws DataError if a sample is NaN, infinite or absurdly large. `samples` start at `first_frame` of
/// `file`.
void check_samples(const Planar& samples, std::int64_t first_frame, const std::string& file);

/// A bit for each channel's loudspeaker, as in WAV's channel mask. 0: the clip states none.
using Speakers = std::uint32_t;

/// Random access to one clip. One thread at a time.
class AudioDecoder {
 public:
  virtual ~AudioDecoder() = default;

  virtual AudioFormat format() const = 0;
  virtual Speakers speakers() const { return 0; }

  /// Fills `out`, which has the clip's channels and lies within the clip, from the frame `first` on. The
  /// result is that slice of a full decode, whatever was read before.
  virtual void read(std::int64_t first, const Planar& out) = 0;

  /// Passes on to ByteSource::will_read() the bytes that such a read takes, and decodes nothing.
  virtual void will_read(std::int64_t first, std::int64_t frames) = 0;
};

/// `frames` frames of `whole` from `first` on, as a clip of their own.
std::unique_ptr<AudioDecoder> excerpt_of(std::unique_ptr<AudioDecoder> whole, std::int64_t first,
                                         std::int64_t frames);

}  // namespace shardwave
