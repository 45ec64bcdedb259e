#include <fmt/core.h>

#include "shardwave/dataio/audio/ffmpeg/availability.h"
#include "shardwave/dataio/audio/ffmpeg/other_streams.h"
#include "shardwave/dataio/audio/headers/signatures.h"
#include "shardwave/dataio/audio/samples/backend.h"
#include "shardwave/dataio/audio/samples/faults.h"
#include "shardwave/dataio/core/error.h"

// Takes the place of this folder's other sources when SHARDWAVE_FFMPEG is off.
namespace shardwave {
namespace {

[[noreturn]] void refuse(const ByteSource& source, std::string_view name) {
  throw DataError({.file = source.name()},
                  fmt::format("is {}, which needs FFmpeg, and this build has none", name),
                  fmt::format("{}, or build with -DSHARDWAVE_FFMPEG=ON", kConvertRemedy));
}

std::optional<BackendScan> refuse_if_known(const ByteSourcePtr& source) {
  if (const std::optional<std::string_view> name = ffmpeg_format_name(*source)) refuse(*source, *name);
  return std::nullopt;
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the signature is AudioBackend's.
std::unique_ptr<AudioDecoder> refuse_to_open(ByteSourcePtr source, const AudioFormat& /*format*/,
                                             std::string_view /*hints*/) {
  refuse(*source, "in a format");
}

}  // namespace

bool ffmpeg_is_usable() { return false; }

const char* ffmpeg_version() { return ""; }

bool ffmpeg_finds_audio(const ByteSource& source) {
  if (const std::optional<std::string_view> name = ffmpeg_format_name(source)) refuse(source, *name);
  return false;
}

std::optional<double> start_of_other_streams(const ByteSource& /*source*/, std::optional<int> /*own*/) {
  return std::nullopt;
}

const AudioBackend kFfmpegBackend{.scan = refuse_if_known, .open = refuse_to_open};

}  // namespace shardwave
