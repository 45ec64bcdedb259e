#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "shardwave/dataio/audio/packets/packet_decoder.h"

namespace shardwave {

/// Finds a stream's Restarts while it is scanned.
class RestartFinder {
 public:
  using MakeCodec = std::function<std::unique_ptr<PacketCodec>()>;

  virtual ~RestartFinder() = default;

  /// Takes each packet with its true samples, before it is added to `table`.
  virtual void add(std::string_view packet, const Planar& truth, int sample_rate_hz,
                   PacketTableWriter& table) = 0;
};

/// For a codec that forgets its past, but after no fixed time. About once a second a fresh codec starts, and
/// takes over when it has come to agree with the true samples, or at the latest after eight seconds.
std::unique_ptr<RestartFinder> settling_restarts(RestartFinder::MakeCodec make_codec);

/// For a codec of which nothing is known. Each fresh codec serves only the frames on which it was seen to
/// agree with the true samples. Where none did, reads start at the first packet: slow, but still right.
std::unique_ptr<RestartFinder> verified_restarts(RestartFinder::MakeCodec make_codec, bool is_lossless);

}  // namespace shardwave
