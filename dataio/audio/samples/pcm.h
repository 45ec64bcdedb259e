#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "shardwave/dataio/audio/samples/decoder.h"
#include "shardwave/dataio/io/byte_source.h"

namespace shardwave {

/// Where and how interleaved samples lie in a file.
struct PcmLayout {
  // NOLINTNEXTLINE(performance-enum-size): the layout is stored, so it may have no padding.
  enum class Type : std::uint16_t { kSigned, kUnsigned, kFloat };

  std::uint64_t offset = 0;
  /// 1 to 8 for integers, which are scaled so that the type's range is [-1, 1); 4 or 8 for floats.
  std::uint32_t sample_bytes = 2;
  Type type = Type::kSigned;
  std::uint16_t big_endian = 0;
};

/// "pcm16", "float32" and so on.
std::string codec_name(const PcmLayout& layout);

/// Reads only the bytes of the frames asked for, and multiplies the samples by `scale`.
std::unique_ptr<AudioDecoder> open_pcm(ByteSourcePtr source, const AudioFormat& format,
                                       const PcmLayout& layout, float scale = 1);

/// The forms in which shardwave writes samples: interleaved and little-endian.
enum class PcmEncoding : std::uint8_t { kPcm16, kFloat32 };

PcmLayout layout_of(PcmEncoding encoding);

struct EncodedPcm {
  std::string bytes;
  std::uint64_t clipped_samples = 0;
};

/// 16-bit samples are rounded to the nearest value, so those that came from 16 bits come back exactly.
EncodedPcm encode_pcm(const Planar& samples, PcmEncoding encoding);

}  // namespace shardwave
