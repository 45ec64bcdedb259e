#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/audio/samples/decoder.h"
#include "shardwave/dataio/audio/samples/splices.h"
#include "shardwave/dataio/io/byte_source.h"

namespace shardwave {

struct BackendScan {
  /// Of the frames as they are decoded, before `splices` move them.
  AudioFormat format;
  std::string codec;
  std::string hints;
  /// Whether some crops must decode more than kLongestRunUpS ahead of themselves.
  bool has_long_run_ups = false;
  Speakers speakers = 0;
  std::vector<Splice> splices;
  /// As AudioScan::blemish.
  std::string blemish;
};

/// One way to read audio files.
struct AudioBackend {
  /// Empty if the file is not for this backend. Throws DataError if it is, but cannot be read.
  std::optional<BackendScan> (*scan)(const ByteSourcePtr& source);
  std::unique_ptr<AudioDecoder> (*open)(ByteSourcePtr source, const AudioFormat& format,
                                        std::string_view hints);
};

/// Integer and float samples in RIFF, RIFX and RF64, read without a library so that a crop costs one read.
extern const AudioBackend kWavBackend;
extern const AudioBackend kFlacBackend;
/// Vorbis, Opus and FLAC in Ogg.
extern const AudioBackend kOggBackend;
/// MP1, MP2 and MP3, bare or in WAV.
extern const AudioBackend kMpegBackend;
/// The same after bytes of no known kind. Containers hold such audio too, so this one is asked last.
extern const AudioBackend kMpegPastJunkBackend;
extern const AudioBackend kSndfileBackend;
/// In a build without FFmpeg, it refuses by name what it would have read.
extern const AudioBackend kFfmpegBackend;

}  // namespace shardwave
