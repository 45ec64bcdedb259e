#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "shardwave/dataio/audio/codecs/flac/flac_codec.h"
#include "shardwave/dataio/audio/codecs/flac/subframe.h"

namespace shardwave {

/// Decodes as many FLAC packets at a time as their channels fill the lanes of a vector.
class FlacPacketGroup {
 public:
  explicit FlacPacketGroup(std::string_view stream_info);

  std::size_t most_packets() const;
  void decode(std::span<const std::string_view> packets);

  /// Of one of the latest packets, and valid until the next call. Empty if that packet is damaged or unusual,
  /// which never depends on the others.
  std::optional<Planar> samples_of(std::size_t packet);

 private:
  struct Packet {
    /// Empty if it was not decoded.
    std::optional<FlacHeader> header;
    std::size_t first_subframe = 0;
  };

  unsigned bits_of(const FlacHeader& header) const;
  bool add_subframes(std::string_view packet, const FlacHeader& header, std::size_t stride);

  AudioFormat stream_;
  unsigned stream_bits_;
  std::vector<Packet> packets_;
  std::vector<FlacSubframe> subframes_;
  std::vector<std::int32_t> values_;
  PlanarBuffer floats_;
};

}  // namespace shardwave
