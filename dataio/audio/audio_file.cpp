#include "shardwave/dataio/audio/audio_file.h"

#include <array>
#include <utility>

#include "shardwave/dataio/audio/backend.h"
#include "shardwave/dataio/audio/formats/signatures.h"
#include "shardwave/dataio/audio/hints.h"
#include "shardwave/dataio/audio/kept_samples.h"

namespace shardwave {
namespace {

/// In the order in which they are asked.
constexpr std::array kBackends{&kWavBackend,     &kFlacBackend,   &kOggBackend,         &kMpegBackend,
                               &kSndfileBackend, &kFfmpegBackend, &kMpegPastJunkBackend};
/// In place of a backend's position.
constexpr std::uint32_t kKeptSamples = kBackends.size();

/// A stored scan is this, the codec's name, and the hints.
struct ScanHeader {
  AudioFormat format;
  std::uint32_t backend = 0;
  std::uint32_t codec_bytes = 0;
};

}  // namespace

const int kAudioScanVersion = 3000 + SHARDWAVE_AVCODEC_MAJOR;

std::string scan_audio(const ByteSourcePtr& source) {
  refuse_known_impostors(*source);
  refuse_if_cut_short(*source);
  for (std::uint32_t backend = 0; backend < kBackends.size(); ++backend) {
    const std::optional<BackendScan> scan = kBackends[backend]->scan(source);
    if (!scan) continue;
    check_audio_format(scan->format, source->name());
    std::optional<std::string> kept;
    if (scan->has_long_run_ups)
      kept = keep_samples(*kBackends[backend]->open(source, scan->format, scan->hints), source->size());
    const ScanHeader header{scan->format, kept ? kKeptSamples : backend,
                            static_cast<std::uint32_t>(scan->codec.size())};
    return std::string(text_of(record_bytes(header))) + scan->codec + (kept ? *kept : scan->hints);
  }
  refuse_unrecognised(*source);
}

AudioScan::AudioScan(std::string_view stored) {
  const auto header = take_hint<ScanHeader>(stored);
  format = header.format;
  backend = header.backend;
  codec = take_hint_bytes(stored, header.codec_bytes);
  hints = stored;
}

std::unique_ptr<AudioDecoder> open_audio(ByteSourcePtr source, const AudioScan& scan) {
  if (scan.backend == kKeptSamples) return open_kept_samples(scan.format, scan.hints);
  return kBackends.at(scan.backend)->open(std::move(source), scan.format, scan.hints);
}

}  // namespace shardwave
