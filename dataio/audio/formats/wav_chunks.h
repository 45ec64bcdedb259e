#pragma once

#include <cstdint>
#include <optional>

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
  /// Within the file, also where the header leaves the size open.
  std::uint64_t data_offset = 0;
  std::uint64_t data_bytes = 0;

  bool holds_mpeg() const { return codec_tag == 0x50 || codec_tag == 0x55; }
};

/// Empty if this is no WAV file, or has no data chunk. Throws DataError if it is cut short.
std::optional<WavChunks> find_wav_chunks(const ByteSource& source);

/// Whether `size` is what programs put in a 32-bit header when they write to a pipe.
bool is_placeholder_size(std::uint64_t size);

}  // namespace shardwave
