#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "shardwave/dataio/audio/packets/packet_table.h"
#include "shardwave/dataio/audio/samples/decoder.h"
#include "shardwave/dataio/io/byte_source.h"

namespace shardwave {

/// Decodes the packets of one stream in order, from any of them on.
class PacketCodec {
 public:
  virtual ~PacketCodec() = default;

  /// The samples that `packet` completes, in WAV's order of channels and valid until the next call. Empty if
  /// it cannot be decoded.
  virtual std::optional<Planar> decode(std::string_view packet) = 0;

  /// A codec that is quicker on several packets at a time is shown up to so many, before decode() gets each.
  virtual std::size_t packets_at_once() const { return 1; }
  virtual void decode_ahead(std::span<const std::string_view> /*packets*/) {}

  /// Whether its samples are scaled integers, and so cannot be NaN or absurdly large.
  virtual bool gives_integers() const { return false; }
};

/// Makes a fresh codec from PacketTable::setup() and Restart::state.
using CodecMaker = std::function<std::unique_ptr<PacketCodec>(std::string_view setup, std::uint64_t state)>;

/// Each read starts a fresh codec, so it cannot depend on the reads before it. `table` outlives the decoder.
std::unique_ptr<AudioDecoder> open_packets(ByteSourcePtr source, const AudioFormat& format,
                                           std::string_view table, CodecMaker make_codec);

}  // namespace shardwave
