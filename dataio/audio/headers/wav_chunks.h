#pragma once

#include <cstdint>
#include <optional>

#include "shardwave/dataio/audio/headers/sample_chunk.h"
#include "shardwave/dataio/io/byte_source.h"

namespace shardwave {

/// What the chunks of a RIFF, RIFX or RF64 file say.
struct WavChunks {
  bool big_endian = false;
  std::uint64_t codec_tag = 0;
  std::uint64_t channels = 0;
  std::uint64_t sample_rate_hz = 0;
  std::uint64_t block_bytes = 0;
  std::uint64_t sample_bits = 0;
  std::uint64_t channel_mask = 0;
  SampleChunk samples;

  bool holds_mpeg() const { return codec_tag == 0x50 || codec_tag == 0x55; }
};

/// Empty if this is no WAV file, or has no data chunk.
std::optional<WavChunks> find_wav_chunks(const ByteSource& source);

}  // namespace shardwave
