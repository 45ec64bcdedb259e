#include "shardwave/dataio/audio/audio_file.h"

#include <array>
#include <utility>

#include "shardwave/dataio/audio/headers/signatures.h"
#include "shardwave/dataio/audio/headers/size_patch.h"
#include "shardwave/dataio/audio/samples/backend.h"
#include "shardwave/dataio/audio/samples/faults.h"
#include "shardwave/dataio/audio/samples/hints.h"
#include "shardwave/dataio/audio/samples/kept_samples.h"
#include "shardwave/dataio/audio/samples/speakers.h"
#include "shardwave/dataio/audio/timeline.h"

namespace shardwave {
namespace {

/// In the order in which they are asked.
constexpr std::array kBackends{&kWavBackend,     &kFlacBackend,   &kOggBackend,         &kMpegBackend,
                               &kSndfileBackend, &kFfmpegBackend, &kMpegPastJunkBackend};
/// In place of a backend's position.
constexpr std::uint16_t kKeptSamples = kBackends.size();

/// A stored scan is this, the parts whose sizes it gives, and the hints.
struct ScanHeader {
  AudioFormat format;
  Speakers speakers = 0;
  std::uint32_t timeline_bytes = 0;
  std::uint16_t codec_bytes = 0;
  std::uint16_t blemish_bytes = 0;
  std::uint16_t size_patch_bytes = 0;
  std::uint16_t backend = 0;
};

std::string stored_scan(const ByteSourcePtr& source, std::uint16_t backend, const BackendScan& scan,
                        std::string_view size_patch) {
  check_audio_format(scan.format, source->name());
  const Timeline timeline = lay_out_timeline(*source, scan.format, scan.splices);
  std::optional<std::string> kept;
  if (scan.has_long_run_ups)
    kept = keep_samples(*kBackends.at(backend)->open(source, scan.format, scan.hints), source->size());
  std::string stored;
  store_hint(stored, ScanHeader{.format = {timeline.frames, scan.format.sample_rate_hz, scan.format.channels},
                                .speakers = scan.speakers,
                                .timeline_bytes = static_cast<std::uint32_t>(timeline.stored.size()),
                                .codec_bytes = static_cast<std::uint16_t>(scan.codec.size()),
                                .blemish_bytes = static_cast<std::uint16_t>(scan.blemish.size()),
                                .size_patch_bytes = static_cast<std::uint16_t>(size_patch.size()),
                                .backend = kept ? kKeptSamples : backend});
  stored.append(timeline.stored).append(scan.codec).append(scan.blemish).append(size_patch);
  return stored.append(kept ? *kept : scan.hints);
}

}  // namespace

const int kAudioScanVersion = 4000 + SHARDWAVE_AVCODEC_MAJOR;

std::string scan_audio(const ByteSourcePtr& source) {
  refuse_known_impostors(*source);
  ByteSourcePtr shown = source;
  SizePatch patch;
  for (std::size_t backend = 0; backend < kBackends.size(); ++backend) {
    // The backends before it check the sizes of their formats themselves.
    if (kBackends.at(backend) == &kSndfileBackend) {
      const std::optional<SizePatch> found = find_size_patch(*source);
      patch = found ? *found : SizePatch{.blemish = refuse_if_cut_short(*source)};
      shown = with_size_patch(source, patch.stored);
    }
    std::optional<BackendScan> scan = kBackends.at(backend)->scan(shown);
    if (!scan) continue;
    note_blemish(scan->blemish, patch.blemish);
    return stored_scan(shown, static_cast<std::uint16_t>(backend), *scan, patch.stored);
  }
  refuse_unrecognised(*source);
}

AudioScan::AudioScan(std::string_view stored) {
  const auto header = take_hint<ScanHeader>(stored);
  format = header.format;
  speakers = header.speakers;
  backend = header.backend;
  timeline = take_hint_bytes(stored, header.timeline_bytes);
  codec = take_hint_bytes(stored, header.codec_bytes);
  blemish = take_hint_bytes(stored, header.blemish_bytes);
  size_patch = take_hint_bytes(stored, header.size_patch_bytes);
  hints = stored;
}

std::unique_ptr<AudioDecoder> open_audio(ByteSourcePtr source, const AudioScan& scan) {
  AudioFormat decoded = scan.format;
  if (!scan.timeline.empty()) decoded.frames = decoded_frames_of(scan.timeline);
  std::unique_ptr<AudioDecoder> clip =
      scan.backend == kKeptSamples
          ? open_kept_samples(decoded, scan.hints)
          : kBackends.at(scan.backend)
                ->open(with_size_patch(std::move(source), scan.size_patch), decoded, scan.hints);
  if (!scan.timeline.empty()) clip = on_timeline(std::move(clip), scan.format.frames, scan.timeline);
  return with_speakers(std::move(clip), scan.speakers);
}

}  // namespace shardwave
