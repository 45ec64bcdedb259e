#include "shardwave/dataio/audio/codecs/opus_codec.h"

#include <opus.h>
#include <opus_multistream.h>

#include <utility>
#include <vector>

#include "shardwave/dataio/audio/codecs/vorbis_codec.h"
#include "shardwave/dataio/audio/headers/fields.h"
#include "shardwave/dataio/audio/samples/deinterleave.h"

namespace shardwave {
namespace {

struct Destroy {
  void operator()(OpusMSDecoder* decoder) const noexcept { opus_multistream_decoder_destroy(decoder); }
};
using OpusDecoderPtr = std::unique_ptr<OpusMSDecoder, Destroy>;

const unsigned char* unsigned_bytes(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

class OpusCodec : public PacketCodec {
 public:
  OpusCodec(OpusDecoderPtr decoder, int channels) : decoder_(std::move(decoder)), channels_(channels) {}

  std::optional<Planar> decode(std::string_view packet) override {
    const std::optional<std::int64_t> frames = opus_packet_frames(packet);
    if (!frames) return std::nullopt;
    interleaved_.resize(static_cast<std::size_t>(*frames * channels_));
    if (opus_multistream_decode_float(decoder_.get(), unsigned_bytes(packet), static_cast<int>(packet.size()),
                                      interleaved_.data(), static_cast<int>(*frames), 0) != *frames) {
      return std::nullopt;
    }
    const Planar out = buffer_.view(channels_, *frames);
    deinterleave(out, [samples = interleaved_.data()](std::int64_t i) { return samples[i]; });
    return out;
  }

 private:
  OpusDecoderPtr decoder_;
  int channels_;
  std::vector<float> interleaved_;
  PlanarBuffer buffer_;
};

}  // namespace

std::optional<std::int64_t> opus_packet_frames(std::string_view packet) {
  const int frames =
      opus_packet_get_nb_samples(unsigned_bytes(packet), static_cast<int>(packet.size()), kOpusRateHz);
  return frames > 0 ? std::optional<std::int64_t>(frames) : std::nullopt;
}

std::unique_ptr<PacketCodec> make_opus_codec(std::string_view head) {
  // RFC 7845, section 5.1.
  const auto byte = [&](std::size_t offset) { return static_cast<int>(big_endian_field(head, offset, 1)); };
  constexpr std::size_t kMappingOffset = 21;
  constexpr int kSurround = 1;
  constexpr int kProjection = 3;
  const int channels = byte(9);
  const int family = byte(18);
  std::vector<unsigned char> mapping{0, 1};
  if (family == 0 && (channels > 2 || head.size() < 19)) return nullptr;
  if (family != 0) {
    if (family == kProjection || head.size() < kMappingOffset + static_cast<std::size_t>(channels))
      return nullptr;
    mapping.clear();
    for (int c = 0; c < channels; ++c) {
      const int stored = family == kSurround ? vorbis_channel_of(c, channels) : c;
      mapping.push_back(unsigned_bytes(head.substr(kMappingOffset))[stored]);
    }
  }
  OpusDecoderPtr decoder(opus_multistream_decoder_create(kOpusRateHz, channels, family == 0 ? 1 : byte(19),
                                                         family == 0 ? channels - 1 : byte(20),
                                                         mapping.data(), nullptr));
  if (!decoder) return nullptr;
  const opus_int32 gain = static_cast<std::int16_t>(little_endian_field(head, 16, 2));
  opus_multistream_decoder_ctl(decoder.get(), OPUS_SET_GAIN_REQUEST, gain);
  return std::make_unique<OpusCodec>(std::move(decoder), channels);
}

}  // namespace shardwave
