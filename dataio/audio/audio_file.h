#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "shardwave/dataio/audio/samples/decoder.h"
#include "shardwave/dataio/io/byte_source.h"

namespace shardwave {

/// Differs whenever scan_audio's result may, so that stored scans are made again.
extern const int kAudioScanVersion;

/// Recognises an audio file by its content and finds its true length, which may take a read of all of it.
/// The result is meant to be stored, and saves every later open that work. Throws DataError with the cause.
std::string scan_audio(const ByteSourcePtr& source);

/// The result of scan_audio, as views into it.
struct AudioScan {
  explicit AudioScan(std::string_view stored);

  AudioFormat format;
  std::string_view codec;
  Speakers speakers = 0;
  /// What is wrong with a file that can be read all the same, as in "it has stray bytes". Mostly empty.
  std::string_view blemish;
  std::uint32_t backend = 0;
  std::string_view size_patch;
  std::string_view timeline;
  /// What the backend needs to seek.
  std::string_view hints;
};

/// The text behind `scan` outlives the decoder.
std::unique_ptr<AudioDecoder> open_audio(ByteSourcePtr source, const AudioScan& scan);

}  // namespace shardwave
