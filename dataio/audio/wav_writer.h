#pragma once

#include <filesystem>

#include "shardwave/dataio/audio/pcm.h"
#include "shardwave/dataio/audio/planar.h"

namespace shardwave {

/// Writes a WAV file atomically. 16-bit samples are clipped to full scale.
void write_wav(const std::filesystem::path& path, const Planar& samples, int sample_rate_hz,
               PcmEncoding encoding = PcmEncoding::kPcm16);

}  // namespace shardwave
