#pragma once

#include <filesystem>
#include <string>

#include "shardwave/dataio/audio/pcm.h"
#include "shardwave/dataio/audio/planar.h"

namespace shardwave {

/// Writes a WAV file atomically. 16-bit samples are clipped to full scale.
void write_wav(const std::filesystem::path& path, const Planar& samples, int sample_rate_hz,
               PcmEncoding encoding = PcmEncoding::kPcm16);

/// The bytes of such a file.
std::string encode_wav(const Planar& samples, int sample_rate_hz, PcmEncoding encoding);

}  // namespace shardwave
