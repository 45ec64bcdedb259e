#pragma once

#include <cstdint>
#include <vector>

#include "shardwave/dataio/audio/ffmpeg/demuxer.h"
#include "shardwave/dataio/audio/samples/decoder.h"
#include "shardwave/dataio/audio/samples/splices.h"

namespace shardwave {

/// Works out from a stream's packets which of its decoded frames are padding, and when the others play.
class PacketTimes {
 public:
  /// Both outlive it.
  PacketTimes(const ByteSource& source, const FfmpegDemuxer& demuxer) : source_(source), demuxer_(demuxer) {}

  /// `decoded` counts the frames of all packets so far, of which this one gave `frames`.
  void add(const AVPacket& packet, std::int64_t frames, const AudioFormat& decoded);

  /// The priming, given what the decoder knows of it.
  std::int64_t lead_frames(std::int64_t by_decoder) const;
  std::int64_t trailing_frames() const { return trailing_frames_; }
  std::int64_t longest_packet_frames() const { return longest_frames_; }
  /// When the last frame has played.
  double end_s() const;

  std::vector<Splice> splices(std::int64_t lead_frames) const;

 private:
  double tick_s() const { return av_q2d(demuxer_.stream().time_base); }
  double time_of_frame_s(const Timestamp& known, std::int64_t frame) const;
  /// Whether what lies before the time 0 is not meant to be heard.
  bool starts_at_zero() const { return demuxer_.container().is_among(" matroska mov "); }

  const ByteSource& source_;
  const FfmpegDemuxer& demuxer_;
  AudioFormat decoded_;
  /// Their frames count the priming.
  std::vector<Timestamp> timestamps_;
  std::int64_t packets_ = 0;
  std::int64_t skipped_frames_ = 0;
  std::int64_t trailing_frames_ = 0;
  std::int64_t longest_frames_ = 0;
  bool has_kept_audio_ = false;
};

}  // namespace shardwave
