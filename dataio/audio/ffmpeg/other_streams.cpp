#include "shardwave/dataio/audio/ffmpeg/other_streams.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <map>
#include <span>

#include "shardwave/dataio/audio/ffmpeg/availability.h"
#include "shardwave/dataio/audio/ffmpeg/container.h"

namespace shardwave {
namespace {

/// A broadcast has several programs, each with a clock of its own.
bool share_a_clock(const AVFormatContext& format, int own, int other) {
  bool is_listed = false;
  for (const AVProgram* program : std::span(format.programs, format.nb_programs)) {
    const auto lists = [&](int stream) {
      return std::ranges::count(std::span(program->stream_index, program->nb_stream_indexes),
                                static_cast<unsigned>(stream)) > 0;
    };
    if (lists(own) && lists(other)) return true;
    is_listed = is_listed || lists(own);
  }
  return !is_listed;
}

bool plays_beside(const AVFormatContext& format, std::optional<int> own, const AVStream& other) {
  if (other.index == own || (own && !share_a_clock(format, *own, other.index))) return false;
  const AVMediaType type = other.codecpar->codec_type;
  if (type == AVMEDIA_TYPE_VIDEO) return (other.disposition & AV_DISPOSITION_ATTACHED_PIC) == 0;
  return own && type == AVMEDIA_TYPE_AUDIO;
}

template <class Visit>
void for_each_other_packet(const ByteSource& source, std::optional<int> own, std::int64_t limit,
                           const Visit& visit) {
  FfmpegContainer container(source, AVFMT_FLAG_NOPARSE | AVFMT_FLAG_NOFILLIN);
  if (!container.is_open()) return;
  const FfmpegPtr<AVPacket> packet = ffmpeg_owned(ffmpeg().av_packet_alloc());
  for (std::int64_t i = 0; i < limit && container.read_past_damage(*packet); ++i) {
    const AVStream& stream = *container.streams()[static_cast<std::size_t>(packet->stream_index)];
    const std::int64_t time = packet->pts != AV_NOPTS_VALUE ? packet->pts : packet->dts;
    if (time != AV_NOPTS_VALUE && plays_beside(container.format(), own, stream))
      visit(stream.index, static_cast<double>(time) * av_q2d(stream.time_base));
  }
}

}  // namespace

std::optional<double> start_of_other_streams(const ByteSource& source, std::optional<int> own) {
  // Streams are interleaved by time, to within a second or two.
  constexpr std::int64_t kFirstPackets = 256;
  if (!ffmpeg_is_usable()) return std::nullopt;
  std::map<int, double> starts_s;
  for_each_other_packet(source, own, kFirstPackets,
                        [&](int stream, double time_s) { starts_s.try_emplace(stream, time_s); });
  std::optional<double> earliest_s;
  for (const auto& [stream, start_s] : starts_s) earliest_s = std::min(earliest_s.value_or(start_s), start_s);
  return earliest_s;
}

std::vector<double> times_of_other_streams(const ByteSource& source, int own) {
  std::vector<double> times_s;
  for_each_other_packet(source, own, std::numeric_limits<std::int64_t>::max(),
                        [&](int /*stream*/, double time_s) { times_s.push_back(time_s); });
  std::ranges::sort(times_s);
  return times_s;
}

}  // namespace shardwave
