#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/audio/ffmpeg/library.h"
#include "shardwave/dataio/audio/packets/packet_decoder.h"

namespace shardwave {

/// All that a decoder needs to know of a stream, in a form that can be stored.
std::string ffmpeg_setup_of(const AVCodecParameters& parameters);

/// One of FFmpeg's decoders. It trims nothing. An empty packet gives what it still holds at the end.
class FfmpegCodec : public PacketCodec {
 public:
  /// `noise_state` is 0, or what noise_state() gave before the packet that this one starts at.
  explicit FfmpegCodec(std::string_view setup, std::uint64_t noise_state = 0);

  bool is_open() const { return is_open_; }

  std::optional<Planar> decode(std::string_view packet) override;

  /// Of the samples that decode() gave last.
  int sample_rate_hz() const { return sample_rate_hz_; }
  Speakers speakers() const { return speakers_; }
  /// The frames at the start that the decoder itself knows to be padding.
  std::int64_t lead_frames() const { return lead_frames_; }
  std::uint64_t noise_state() const { return noise_state_ == nullptr ? 0 : *noise_state_; }

 private:
  bool send(std::string_view packet);

  FfmpegPtr<AVCodecContext> context_;
  FfmpegPtr<AVPacket> packet_ = ffmpeg_owned(ffmpeg().av_packet_alloc());
  std::vector<FfmpegPtr<AVFrame>> frames_;
  PlanarBuffer buffer_;
  std::uint32_t* noise_state_ = nullptr;
  bool is_open_ = false;
  int sample_rate_hz_ = 0;
  Speakers speakers_ = 0;
  std::int64_t lead_frames_ = 0;
};

}  // namespace shardwave
