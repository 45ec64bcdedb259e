#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "shardwave/dataio/audio/packets/packet_decoder.h"

namespace shardwave {

/// The channel of a Vorbis or Opus stream that is `wav_channel` in WAV's order.
int vorbis_channel_of(int wav_channel, int channels);

/// The codebooks of a stream. They take longer to build than a crop takes to decode, and all files from one
/// encoder setting have the same, so they are shared. Thread-safe.
class VorbisSetup : public std::enable_shared_from_this<VorbisSetup> {
 public:
  /// From the first and third header packets. Null if they are not valid.
  static std::shared_ptr<const VorbisSetup> parse(std::string_view identification,
                                                  std::string_view codebooks);

  virtual ~VorbisSetup() = default;

  /// With no frames.
  virtual AudioFormat format() const = 0;
  /// The length of the packet's window. Empty if it is not an audio packet.
  virtual std::optional<std::int64_t> window_frames(std::string_view packet) const = 0;
  virtual std::unique_ptr<PacketCodec> make_codec() const = 0;
};

}  // namespace shardwave
