#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "shardwave/dataio/audio/samples/decoder.h"
#include "shardwave/dataio/io/byte_source.h"

// The DataErrors and blemishes that all audio formats share.
namespace shardwave {

inline constexpr std::string_view kConvertRemedy = "convert it, as with `ffmpeg -i FILE out.flac`";

[[noreturn]] void throw_damaged_audio(const ByteSource& source, std::string_view detail);
[[noreturn]] void throw_truncated_audio(const ByteSource& source, std::string_view detail);

inline constexpr std::string_view kCutInLastPacket = "it ends inside its last packet, which is left out";
inline constexpr std::string_view kMonoAndStereo =
    "it changes between mono and stereo, and is read as stereo";

/// Empty for 0 `bytes`. `units` are "packets" or "pages".
std::string stray_bytes_blemish(std::uint64_t bytes, std::string_view units);

/// Adds `more` to a scan's blemish, unless it is empty or has been noted.
void note_blemish(std::string& blemish, std::string_view more);

/// Throws unless the rate and channels of `next` are those of `so_far`, which counts the frames before it.
void check_same_format(const ByteSource& source, const AudioFormat& so_far, const AudioFormat& next);

}  // namespace shardwave
