#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "shardwave/dataio/audio/packets/packet_decoder.h"

namespace shardwave {

/// Opus has this rate only. The one in its header tells what the encoder was given.
inline constexpr int kOpusRateHz = 48'000;

/// The 80 ms that RFC 7845 asks for leave errors above 1e-3, since band energies and pitch are predicted.
inline constexpr Preroll kOpusPreroll{.frames = kOpusRateHz * 6 / 10};

/// Empty if the packet is not valid.
std::optional<std::int64_t> opus_packet_frames(std::string_view packet);

/// From the OpusHead packet. Null if it is not valid.
std::unique_ptr<PacketCodec> make_opus_codec(std::string_view head);

}  // namespace shardwave
