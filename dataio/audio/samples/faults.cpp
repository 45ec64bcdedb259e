#include "shardwave/dataio/audio/samples/faults.h"

#include <fmt/core.h>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/human.h"

namespace shardwave {

void throw_damaged_audio(const ByteSource& source, std::string_view detail) {
  throw DataError({.file = source.name()}, fmt::format("is damaged: {}", detail),
                  "replace it, or save what is left with `ffmpeg -i FILE out.flac`");
}

void throw_truncated_audio(const ByteSource& source, std::string_view detail) {
  throw DataError({.file = source.name()}, fmt::format("is cut short: {}", detail),
                  "copy it again, or save what is there with `ffmpeg -i FILE out.flac`");
}

std::string stray_bytes_blemish(std::uint64_t bytes, std::string_view units) {
  return bytes == 0 ? "" : fmt::format("it has {} between its {}", counted(bytes, "stray byte"), units);
}

void note_blemish(std::string& blemish, std::string_view more) {
  if (blemish.find(more) == std::string::npos) blemish.append(blemish.empty() ? "" : "; ").append(more);
}

void check_same_format(const ByteSource& source, const AudioFormat& so_far, const AudioFormat& next) {
  if (next.channels == so_far.channels && next.sample_rate_hz == so_far.sample_rate_hz) return;
  throw DataError(
      {.file = source.name()},
      fmt::format("changes from {} channels at {} Hz to {} channels at {} Hz after {:.6g} s", so_far.channels,
                  so_far.sample_rate_hz, next.channels, next.sample_rate_hz, so_far.seconds()),
      std::string(kConvertRemedy));
}

}  // namespace shardwave
