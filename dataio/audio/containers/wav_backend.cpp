#include <algorithm>
#include <limits>
#include <utility>

#include "shardwave/dataio/audio/headers/wav_chunks.h"
#include "shardwave/dataio/audio/samples/backend.h"
#include "shardwave/dataio/audio/samples/hints.h"
#include "shardwave/dataio/audio/samples/pcm.h"
#include "shardwave/dataio/audio/samples/speakers.h"
#include "shardwave/dataio/core/error.h"

namespace shardwave {
namespace {

std::optional<BackendScan> scan_wav(const ByteSourcePtr& source) {
  const std::optional<WavChunks> wav = find_wav_chunks(*source);
  if (!wav) return std::nullopt;
  const bool is_integer = wav->codec_tag == 1;
  const bool is_float = wav->codec_tag == 3;
  const std::uint64_t width = (wav->sample_bits + 7) / 8;
  if (is_integer && width == 3 && wav->block_bytes == 4 * wav->channels) {
    throw DataError(
        {.file = source->name()},
        "holds 24-bit samples in 4 bytes each, and does not say whether in the high or the low three",
        "save it again from the program that made it, as 24-bit or 32-bit WAV");
  }
  // Other codecs, and headers that contradict themselves, are left to libsndfile.
  const bool supported = (is_integer && width <= 8) || (is_float && (width == 4 || width == 8));
  if (!supported || wav->block_bytes == 0 || wav->block_bytes != wav->channels * width) return std::nullopt;

  SampleExtent extent = measure_samples(*source, wav->samples);
  PcmLayout layout{.offset = wav->samples.offset,
                   .sample_bytes = static_cast<std::uint32_t>(width),
                   .big_endian = static_cast<std::uint16_t>(wav->big_endian)};
  if (is_float) layout.type = PcmLayout::Type::kFloat;
  if (width == 1) layout.type = PcmLayout::Type::kUnsigned;
  const std::uint64_t rate_hz = std::min<std::uint64_t>(wav->sample_rate_hz, std::numeric_limits<int>::max());
  return BackendScan{.format = {.frames = static_cast<std::int64_t>(extent.bytes / wav->block_bytes),
                                .sample_rate_hz = static_cast<int>(rate_hz),
                                .channels = static_cast<int>(wav->channels)},
                     .codec = codec_name(layout),
                     .hints = std::string(text_of(record_bytes(layout))),
                     .speakers = speakers_in_mask(wav->channel_mask, static_cast<int>(wav->channels)),
                     .blemish = std::move(extent.blemish)};
}

std::unique_ptr<AudioDecoder> open_wav(ByteSourcePtr source, const AudioFormat& format,
                                       std::string_view hints) {
  return open_pcm(std::move(source), format, take_hint<PcmLayout>(hints));
}

}  // namespace

const AudioBackend kWavBackend{.scan = scan_wav, .open = open_wav};

}  // namespace shardwave
