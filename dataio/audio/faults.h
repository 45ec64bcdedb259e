#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "shardwave/dataio/audio/decoder.h"
#include "shardwave/dataio/io/byte_source.h"

// The DataErrors that all audio formats share.
namespace shardwave {

inline constexpr std::string_view kConvertRemedy = "convert it, as with `ffmpeg -i FILE out.flac`";

[[noreturn]] void throw_damaged_audio(const ByteSource& source, std::string_view detail);
[[noreturn]] void throw_truncated_audio(const ByteSource& source, std::string_view detail);

/// Throws unless the rate and channels of `next` are those of `so_far`, which counts the frames before it.
void check_same_format(const ByteSource& source, const AudioFormat& so_far, const AudioFormat& next);

}  // namespace shardwave
