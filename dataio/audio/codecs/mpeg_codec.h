#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "shardwave/dataio/audio/packets/packet_decoder.h"

// MPEG audio, layers 1 to 3. Its frames are called packets here, since a frame is one sample of each channel.
namespace shardwave {

inline constexpr std::uint64_t kMpegHeaderBytes = 4;

struct MpegHeader {
  AudioFormat format;
  int layer = 0;
  /// 0 in the free format, in which the header does not give the size.
  std::uint64_t unpadded_bytes = 0;
  std::uint64_t padding_bytes = 0;
  /// Of layer 3: what follows the header and its checksum, before the main data.
  std::uint64_t side_bytes = 0;
  /// The bits that an encoder leaves alone from packet to packet, other than the rate and the layer.
  /// Unset: those of the next packet may be any.
  std::optional<std::uint64_t> flags;

  std::uint64_t bytes() const { return unpadded_bytes + padding_bytes; }
  bool has_flags_of(const MpegHeader& before) const { return !before.flags || flags == before.flags; }
  /// A stream may change between mono and stereo.
  bool continues(const MpegHeader& other) const {
    return format.sample_rate_hz == other.format.sample_rate_hz && layer == other.layer;
  }
};

std::optional<MpegHeader> parse_mpeg_header(std::string_view bytes);

Preroll mpeg_preroll(const MpegHeader& header);

/// `free_bytes` is the unpadded size of packets in the free format, and else 0.
std::unique_ptr<PacketCodec> make_mpeg_codec(std::uint64_t free_bytes);

}  // namespace shardwave
