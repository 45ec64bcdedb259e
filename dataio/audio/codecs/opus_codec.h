#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "shardwave/dataio/audio/packets/packet_decoder.h"

namespace shardwave {

/// Opus has this rate only. The one in its header tells what the encoder was given.
inline constexpr int kOpusRateHz = 48'000;

/// For the music mode, whose errors halve every 20 ms. The 80 ms of RFC 7845 leave them above 1e-3.
inline constexpr Preroll kOpusPreroll{.frames = kOpusRateHz * 4 / 10};

/// Whether the packet uses the speech mode, whose integer filters can stay out of step for seconds.
inline bool is_opus_speech(std::string_view packet) {
  return !packet.empty() && static_cast<unsigned char>(packet.front()) < 0x80;
}

/// Empty if the packet is not valid.
std::optional<std::int64_t> opus_packet_frames(std::string_view packet);

/// From the OpusHead packet. Null if it is not valid.
std::unique_ptr<PacketCodec> make_opus_codec(std::string_view head);

}  // namespace shardwave
