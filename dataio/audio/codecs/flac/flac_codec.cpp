#include "shardwave/dataio/audio/codecs/flac/flac_codec.h"

#include <string>

#include "shardwave/dataio/audio/codecs/flac/packet_group.h"

namespace shardwave {
namespace {

class FlacCodec : public PacketCodec {
 public:
  explicit FlacCodec(std::string_view stream_info) : stream_info_(stream_info), group_(stream_info) {}

  bool gives_integers() const override { return true; }
  std::size_t packets_at_once() const override { return group_.most_packets(); }

  void decode_ahead(std::span<const std::string_view> packets) override {
    group_.decode(packets);
    next_ = 0;
    decoded_ = packets.size();
  }

  std::optional<Planar> decode(std::string_view packet) override {
    if (next_ == decoded_) decode_ahead({&packet, 1});
    if (const std::optional<Planar> samples = group_.samples_of(next_++)) {
      library_.reset();  // It would take the gap for lost packets.
      return samples;
    }
    if (!library_) library_ = make_libflac_codec(stream_info_);
    return library_->decode(packet);
  }

 private:
  std::string stream_info_;
  FlacPacketGroup group_;
  std::size_t next_ = 0;
  std::size_t decoded_ = 0;
  std::unique_ptr<PacketCodec> library_;
};

}  // namespace

std::unique_ptr<PacketCodec> make_flac_codec(std::string_view stream_info) {
  return std::make_unique<FlacCodec>(stream_info);
}

}  // namespace shardwave
