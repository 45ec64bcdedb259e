#include "shardwave/dataio/audio/codecs/vorbis_codec.h"

#include <vorbis/codec.h>

#include <algorithm>
#include <array>
#include <new>
#include <utility>

namespace shardwave {
namespace {

ogg_packet packet_of(std::string_view bytes) {
  return {.packet = reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data())),
          .bytes = static_cast<long>(bytes.size()),
          .granulepos = -1};
}

class VorbisCodec : public PacketCodec {
 public:
  VorbisCodec(std::shared_ptr<const VorbisSetup> setup, vorbis_info& info)
      : setup_(std::move(setup)), channels_(info.channels) {
    if (vorbis_synthesis_init(&state_, &info) != 0) throw std::bad_alloc();
    vorbis_block_init(&state_, &block_);
  }
  VorbisCodec(const VorbisCodec&) = delete;
  VorbisCodec& operator=(const VorbisCodec&) = delete;
  ~VorbisCodec() override {
    vorbis_block_clear(&block_);
    vorbis_dsp_clear(&state_);
  }

  std::optional<Planar> decode(std::string_view bytes) override {
    ogg_packet packet = packet_of(bytes);
    packet.packetno = packets_++;
    if (vorbis_synthesis(&block_, &packet) != 0 || vorbis_synthesis_blockin(&state_, &block_) != 0) {
      return std::nullopt;
    }
    float** channels = nullptr;
    const int frames = vorbis_synthesis_pcmout(&state_, &channels);
    const Planar out = buffer_.view(channels_, frames);
    for (int c = 0; c < channels_ && frames > 0; ++c) {
      std::copy_n(channels[vorbis_channel_of(c, channels_)], frames, out.channel(c).begin());
    }
    vorbis_synthesis_read(&state_, frames);
    return out;
  }

 private:
  std::shared_ptr<const VorbisSetup> setup_;
  int channels_;
  vorbis_dsp_state state_{};
  vorbis_block block_{};
  std::int64_t packets_ = 0;
  PlanarBuffer buffer_;
};

class Codebooks : public VorbisSetup {
 public:
  Codebooks() { vorbis_info_init(&info_); }
  Codebooks(const Codebooks&) = delete;
  Codebooks& operator=(const Codebooks&) = delete;
  ~Codebooks() override { vorbis_info_clear(&info_); }

  bool build(std::string_view identification, std::string_view codebooks) {
    // The file's own comments may hold megabytes of cover art.
    constexpr std::string_view kNoComments("\x03vorbis\0\0\0\0\0\0\0\0\x01", 16);
    vorbis_comment comments;
    vorbis_comment_init(&comments);
    bool valid = true;
    for (const std::string_view header : {identification, kNoComments, codebooks}) {
      ogg_packet packet = packet_of(header);
      packet.b_o_s = 1;
      valid = valid && vorbis_synthesis_headerin(&info_, &comments, &packet) == 0;
    }
    vorbis_comment_clear(&comments);
    // The first decoder unpacks the codebooks into info_. Later ones only read it.
    vorbis_dsp_state first{};
    if (!valid || vorbis_synthesis_init(&first, &info_) != 0) return false;
    vorbis_dsp_clear(&first);
    return true;
  }

  AudioFormat format() const override {
    return {.sample_rate_hz = static_cast<int>(info_.rate), .channels = info_.channels};
  }

  std::optional<std::int64_t> window_frames(std::string_view bytes) const override {
    ogg_packet packet = packet_of(bytes);
    const long frames = vorbis_packet_blocksize(&info_, &packet);
    return frames > 0 ? std::optional(frames) : std::nullopt;
  }

  std::unique_ptr<PacketCodec> make_codec() const override {
    return std::make_unique<VorbisCodec>(shared_from_this(), info_);
  }

 private:
  mutable vorbis_info info_{};  // libvorbis does not declare what it only reads as const.
};

}  // namespace

int vorbis_channel_of(int wav_channel, int channels) {
  constexpr std::array<std::string_view, 6> kOrders{"021", "0123", "02134", "021534", "0216534", "02175634"};
  if (channels < 3 || channels > 8) return wav_channel;
  return kOrders.at(static_cast<std::size_t>(channels - 3))[static_cast<std::size_t>(wav_channel)] - '0';
}

std::shared_ptr<const VorbisSetup> VorbisSetup::parse(std::string_view identification,
                                                      std::string_view codebooks) {
  auto setup = std::make_shared<Codebooks>();
  return setup->build(identification, codebooks) ? setup : nullptr;
}

}  // namespace shardwave
