#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "shardwave/dataio/audio/samples/pcm.h"
#include "shardwave/dataio/audio/samples/planar.h"

namespace shardwave {

/// In the header of a command's result, so that a later command can tell the file from the user's own.
inline constexpr std::string_view kWavSoftwareChunk{"LIST\x16\0\0\0INFOISFT\x0A\0\0\0shardwave\0", 30};

/// 16 bits, unless that would clip.
PcmEncoding unclipped_encoding(const Planar& samples);

/// Writes a WAV file with kWavSoftwareChunk, atomically. 16-bit samples are clipped to full scale.
void write_marked_wav(const std::filesystem::path& path, const Planar& samples, int sample_rate_hz,
                      PcmEncoding encoding);

/// The bytes of a plain file.
std::string encode_wav(const Planar& samples, int sample_rate_hz, PcmEncoding encoding);

}  // namespace shardwave
