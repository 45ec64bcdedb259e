#include "shardwave/dataio/audio/ffmpeg/demuxer.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "shardwave/dataio/core/error.h"

namespace shardwave {

FfmpegDemuxer::FfmpegDemuxer(const ByteSource& source) : container_(source) {
  if (!container_.is_open()) return;
  for (AVStream* stream : container_.streams()) {
    if (stream->codecpar->codec_type == AVMEDIA_TYPE_VIDEO) stream->discard = AVDISCARD_ALL;
  }
  container_.find_stream_info();
  const QuietFfmpeg quiet;
  const int best = ffmpeg().av_find_best_stream(&container_.format(), AVMEDIA_TYPE_AUDIO, -1, -1, nullptr, 0);
  if (best < 0) {
    const AVInputFormat& kind = *container_.format().iformat;
    throw DataError({.file = source.name()},
                    fmt::format("is {} with no audio stream that can be read",
                                kind.long_name != nullptr ? kind.long_name : kind.name),
                    "remove or replace the file");
  }
  stream_ = container_.streams()[static_cast<std::size_t>(best)];
  for (AVStream* stream : container_.streams()) {
    if (stream != stream_) stream->discard = AVDISCARD_ALL;
  }
}

std::int64_t FfmpegDemuxer::stated_frames() const {
  const bool is_exact = container_.is_among(" ape caf tak tta wv ") &&
                        container_.format().duration_estimation_method == AVFMT_DURATION_FROM_STREAM &&
                        stream_->time_base.num == 1 &&
                        stream_->time_base.den == stream_->codecpar->sample_rate;
  // Some programs count the last packet of a CAF file as full.
  const int slack = container_.is_among(" caf ") ? std::max(stream_->codecpar->frame_size, 4096) : 0;
  return is_exact && stream_->duration > slack ? stream_->duration - slack : 0;
}

std::optional<double> FfmpegDemuxer::stated_end_s() const {
  const AVFormatContext& format = container_.format();
  // MP4 lists its packets, which is more exact.
  if (format.duration_estimation_method != AVFMT_DURATION_FROM_STREAM || format.duration <= 0 || is_mp4())
    return std::nullopt;
  return static_cast<double>(format.duration) / AV_TIME_BASE;
}

std::int64_t FfmpegDemuxer::missing_packets() const {
  return is_mp4() ? std::max<std::int64_t>(0, ffmpeg().avformat_index_get_entries_count(stream_) - packets_)
                  : 0;
}

const AVPacket* FfmpegDemuxer::next() {
  if (!std::exchange(has_started_, true)) read_ahead();
  if (is_at_last()) return nullptr;
  std::swap(packet_, ahead_);
  read_ahead();
  return packet_.get();
}

void FfmpegDemuxer::read_ahead() {
  while (container_.read(*ahead_)) {
    if (ahead_->stream_index != stream_->index) continue;
    ++packets_;
    if (ahead_->size > 0) return;
  }
}

}  // namespace shardwave
