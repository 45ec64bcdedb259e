#include "shardwave/dataio/audio/ffmpeg/packet_times.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string_view>

#include "shardwave/dataio/audio/ffmpeg/other_streams.h"
#include "shardwave/dataio/audio/headers/fields.h"

namespace shardwave {
namespace {

/// For the others, FFmpeg makes timestamps up from the lengths that it expects packets to have.
constexpr std::string_view kTimedContainers = " asf avi flv matroska mov mpeg mpegts mxf nut ogg rm ";

std::string_view side_data(const AVPacket& packet, AVPacketSideDataType type) {
  std::size_t size = 0;
  const std::uint8_t* const data = ffmpeg().av_packet_get_side_data(&packet, type, &size);
  return {reinterpret_cast<const char*>(data), size};
}

/// The clock of a broadcast may be set at any time. Like FFmpeg, this takes a long jump for that, unless the
/// picture goes on meanwhile.
class ClockResets {
 public:
  ClockResets(const ByteSource& source, int stream) : source_(&source), stream_(stream) {}

  bool operator()(double from_s, double to_s) {
    constexpr double kLongJumpS = 10;
    if (to_s - from_s <= kLongJumpS) return false;
    if (!others_s_) others_s_ = times_of_other_streams(*source_, stream_);
    const double third_s = (to_s - from_s) / 3;
    const auto next = std::ranges::lower_bound(*others_s_, from_s + third_s);
    return next == others_s_->end() || *next > to_s - third_s;
  }

 private:
  const ByteSource* source_;
  int stream_;
  std::optional<std::vector<double>> others_s_;
};

}  // namespace

void PacketTimes::add(const AVPacket& packet, std::int64_t frames, const AudioFormat& decoded) {
  decoded_ = decoded;
  longest_frames_ = std::max(longest_frames_, frames);
  const std::string_view skip = side_data(packet, AV_PKT_DATA_SKIP_SAMPLES);
  if (packets_++ == 0) skipped_frames_ = static_cast<std::int64_t>(little_endian_field(skip, 0, 4));
  if ((packet.flags & AV_PKT_FLAG_DISCARD) != 0) {  // An edit list leaves it out.
    if (has_kept_audio_) trailing_frames_ += frames;
    return;
  }
  if (frames == 0) return;
  has_kept_audio_ = true;
  if (packet.pts != AV_NOPTS_VALUE)
    timestamps_.push_back({decoded.frames - frames, static_cast<double>(packet.pts) * tick_s()});
  trailing_frames_ = std::min(static_cast<std::int64_t>(little_endian_field(skip, 4, 4)), frames);
  // MP4 gives its last packet the duration of the audio in it.
  if (demuxer_.is_mp4() && trailing_frames_ == 0 && packet.duration > 0) {
    const std::int64_t stated =
        ffmpeg().av_rescale_q(packet.duration, demuxer_.stream().time_base, {1, decoded.sample_rate_hz});
    if (stated > 0 && stated < frames) trailing_frames_ = frames - stated;
  }
}

double PacketTimes::time_of_frame_s(const Timestamp& known, std::int64_t frame) const {
  return known.time_s + (static_cast<double>(frame - known.frame) / decoded_.sample_rate_hz);
}

double PacketTimes::end_s() const {
  return time_of_frame_s(timestamps_.empty() ? Timestamp{} : timestamps_.back(), decoded_.frames);
}

std::int64_t PacketTimes::lead_frames(std::int64_t by_decoder) const {
  const AVCodecParameters& stream = *demuxer_.stream().codecpar;
  std::int64_t lead = skipped_frames_ > 0 ? skipped_frames_ : by_decoder;
  if (!starts_at_zero()) return lead;
  // Matroska's CodecDelay, which FFmpeg 5 applies only to Opus. The decoder of Vorbis gives no priming.
  if (lead == 0 && stream.codec_id != AV_CODEC_ID_VORBIS) lead = std::max(0, stream.initial_padding);
  if (lead > 0 || timestamps_.empty()) return lead;
  // Of the edit list of a fragmented MP4, FFmpeg applies only the shift in time.
  const double early_s = -time_of_frame_s(timestamps_.front(), 0);
  if (early_s <= tick_s()) return 0;
  const double frames = std::min(early_s * decoded_.sample_rate_hz, static_cast<double>(decoded_.frames));
  const double whole =
      std::round(frames / static_cast<double>(longest_frames_)) * static_cast<double>(longest_frames_);
  return std::llround(std::abs(whole - frames) + 1 < tick_s() * decoded_.sample_rate_hz ? whole : frames);
}

std::vector<Splice> PacketTimes::splices(std::int64_t lead_frames) const {
  const FfmpegContainer& container = demuxer_.container();
  if (timestamps_.empty() || !container.is_among(kTimedContainers)) return {};
  const int own = demuxer_.stream().index;
  StreamClock clock{.sample_rate_hz = decoded_.sample_rate_hz,
                    .tick_s = tick_s(),
                    .packet_frames = longest_frames_,
                    .start_s = time_of_frame_s(timestamps_.front(), lead_frames),
                    .allows_overlaps = true};
  if (const auto other_s =
          container.streams().size() > 1 ? start_of_other_streams(source_, own) : std::nullopt)
    clock.start_s = std::min(clock.start_s, starts_at_zero() ? std::max(0.0, *other_s) : *other_s);
  if (container.is_among(" mpeg mpegts ")) clock.was_reset = ClockResets(source_, own);
  std::vector<Timestamp> timestamps = timestamps_;
  for (Timestamp& timestamp : timestamps) timestamp.frame -= lead_frames;
  return find_splices(timestamps, clock);
}

}  // namespace shardwave
