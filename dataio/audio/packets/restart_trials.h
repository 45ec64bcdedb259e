#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "shardwave/dataio/audio/packets/packet_decoder.h"

namespace shardwave {

/// Finds Restarts for a codec of which nothing is known, by trying them. Fresh codecs start now and then
/// beside the one that runs from the first packet, and each serves only the frames on which it agreed with
/// that one. Where none does, reads start at the first packet: slow, but still right.
class RestartTrials {
 public:
  RestartTrials(std::function<std::unique_ptr<PacketCodec>()> make_codec, float tolerance);

  /// Takes each packet with its true samples, before it is added to `table`.
  void add(std::string_view packet, const Planar& truth, int sample_rate_hz, PacketTableWriter& table);

 private:
  struct Trial {
    std::uint64_t first_packet = 0;
    std::unique_ptr<PacketCodec> codec;
    /// Up to the latest packet.
    std::int64_t agreed_frames = 0;
  };

  void start_trial(std::uint64_t packet);
  std::uint64_t choose_server(std::int64_t settled_frames);

  std::function<std::unique_ptr<PacketCodec>()> make_codec_;
  float tolerance_;
  /// The oldest first.
  std::vector<Trial> trials_;
  std::int64_t last_start_frame_ = 0;
  /// The first packet of the codec that serves the latest frames.
  std::uint64_t server_ = 0;
  int relapses_ = 0;
};

}  // namespace shardwave
