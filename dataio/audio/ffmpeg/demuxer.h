#pragma once

#include <cstdint>
#include <optional>

#include "shardwave/dataio/audio/ffmpeg/container.h"

namespace shardwave {

/// The packets of a container's main audio stream.
class FfmpegDemuxer {
 public:
  /// Throws DataError if the format is known but the file has no audio, or cannot be opened.
  explicit FfmpegDemuxer(const ByteSource& source);

  bool is_open() const { return stream_ != nullptr; }
  const FfmpegContainer& container() const { return container_; }
  const AVStream& stream() const { return *stream_; }
  bool is_mp4() const { return container_.is_among(" mov "); }

  /// The least length that the header promises. 0 for the formats that only estimate it.
  std::int64_t stated_frames() const;
  /// When the header says that the file ends, on the clock of the packets.
  std::optional<double> stated_end_s() const;
  /// After the last packet: how many more the container lists.
  std::int64_t missing_packets() const;

  /// Null at the end. Valid until the next call. Throws DataError for damage.
  const AVPacket* next();
  /// Whether next() gave the last packet.
  bool is_at_last() const { return ahead_->size == 0; }

 private:
  void read_ahead();

  FfmpegContainer container_;
  FfmpegPtr<AVPacket> packet_ = ffmpeg_owned(ffmpeg().av_packet_alloc());
  FfmpegPtr<AVPacket> ahead_ = ffmpeg_owned(ffmpeg().av_packet_alloc());
  AVStream* stream_ = nullptr;
  std::int64_t packets_ = 0;
  bool has_started_ = false;
};

}  // namespace shardwave
