#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "shardwave/dataio/audio/packets/packet_decoder.h"

// FLAC's frames are called packets here, since a frame is one sample of each channel.
namespace shardwave {

inline constexpr std::size_t kFlacStreamInfoBytes = 34;
inline constexpr std::size_t kMaxFlacHeaderBytes = 16;

/// What STREAMINFO states. The length is 0 if the encoder did not know it.
AudioFormat flac_stream_format(std::string_view stream_info);

/// By the header with which `block` starts.
inline bool is_flac_comment_block(std::string_view block) {
  return block.size() >= 4 && (block[0] & 0x7F) == 4;
}

/// From the body of a VORBIS_COMMENT block, which may be empty. A tag in it overrides FLAC's own layouts.
Speakers flac_speakers(std::string_view comments, int channels);

struct FlacHeader {
  AudioFormat format;
  /// Of the packet, or of its first frame if the packets vary in length.
  std::uint64_t number = 0;
  /// As they are stored.
  int channel_code = 0;
  int bits_code = 0;
  std::size_t bytes = 0;
};

/// Empty unless `bytes` start with a packet's header whose checksum is right.
std::optional<FlacHeader> parse_flac_header(std::string_view bytes, const AudioFormat& stream);

/// Carries on the checksum of a packet. It comes to 0 over a whole one.
std::uint16_t flac_checksum(std::string_view bytes, std::uint16_t so_far);

/// Decodes sound packets of up to 24 bits itself, and leaves all others to libFLAC.
std::unique_ptr<PacketCodec> make_flac_codec(std::string_view stream_info);
std::unique_ptr<PacketCodec> make_libflac_codec(std::string_view stream_info);

/// Whether `bytes` are the start of a packet that needs more of them, rather than a whole or damaged one.
bool flac_packet_is_cut_short(std::string_view stream_info, std::string_view bytes);

}  // namespace shardwave
