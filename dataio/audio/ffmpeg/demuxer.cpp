#include "shardwave/dataio/audio/ffmpeg/demuxer.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <span>
#include <utility>

#include "shardwave/dataio/audio/faults.h"
#include "shardwave/dataio/core/error.h"

namespace shardwave {
namespace {

/// By the first of FFmpeg's names for each. None of them refers to other files.
constexpr std::string_view kContainers =
    " aac ac3 aiff amr ape asf au avi caf dsf dts dtshd eac3 flv iff loas matroska mlp mov mpc mpc8 mpeg"
    " mpegts mxf nistsphere nut ogg oma rm shn tak truehd tta voc w64 wav wv xwma ";

bool is_among(std::string_view list, const AVInputFormat& container) {
  const std::string_view names = container.name;
  return list.find(fmt::format(" {} ", names.substr(0, names.find(',')))) != std::string_view::npos;
}

/// While it looks at the streams, FFmpeg would also decode video and cover art.
const std::string& audio_decoder_names() {
  static const std::string names = [] {
    std::string list;
    void* position = nullptr;
    while (const AVCodec* codec = ffmpeg().av_codec_iterate(&position)) {
      if (codec->type == AVMEDIA_TYPE_AUDIO && ffmpeg().av_codec_is_decoder(codec) != 0) {
        list.append(codec->name).append(",");
      }
    }
    return list;
  }();
  return names;
}

int refuse_to_open(AVFormatContext* /*format*/, AVIOContext** /*io*/, const char* /*url*/, int /*flags*/,
                   AVDictionary** /*options*/) {
  return AVERROR(EPERM);
}

}  // namespace

int FfmpegDemuxer::read_bytes(void* user, std::uint8_t* out, int size) noexcept {
  FfmpegDemuxer& self = *static_cast<FfmpegDemuxer*>(user);
  const std::int64_t count =
      std::min<std::int64_t>(size, static_cast<std::int64_t>(self.source_.size()) - self.position_);
  if (count <= 0) return AVERROR_EOF;
  try {
    self.source_.read(static_cast<std::uint64_t>(self.position_),
                      std::as_writable_bytes(std::span(out, static_cast<std::size_t>(count))));
  } catch (...) {  // Nothing may be thrown through C.
    self.read_fault_ = std::current_exception();
    return AVERROR(EIO);
  }
  self.position_ += count;
  return static_cast<int>(count);
}

std::int64_t FfmpegDemuxer::seek_bytes(void* user, std::int64_t offset, int whence) noexcept {
  FfmpegDemuxer& self = *static_cast<FfmpegDemuxer*>(user);
  if (whence == AVSEEK_SIZE) return static_cast<std::int64_t>(self.source_.size());
  if ((whence & ~AVSEEK_FORCE) != SEEK_SET || offset < 0) return AVERROR(EINVAL);
  return self.position_ = offset;
}

FfmpegDemuxer::FfmpegDemuxer(const ByteSource& source) : source_(source) {
  constexpr int kBufferBytes = 64 << 10;
  auto* const buffer = static_cast<unsigned char*>(ffmpeg().av_mallocz(kBufferBytes));
  if (buffer == nullptr) throw std::bad_alloc();
  io_ = ffmpeg_owned(
      ffmpeg().avio_alloc_context(buffer, kBufferBytes, 0, this, read_bytes, nullptr, seek_bytes));
  if (const AVInputFormat* container = recognise()) {
    open(*container);
    choose_stream();
  }
}

const AVInputFormat* FfmpegDemuxer::recognise() {
  const QuietFfmpeg quiet;
  const AVInputFormat* container = nullptr;
  const int score = ffmpeg().av_probe_input_buffer2(io_.get(), &container, "", nullptr, 0, 0);
  check(0);
  if (score < AVPROBE_SCORE_RETRY) return nullptr;
  return is_among(kContainers, *container) ? container : nullptr;
}

void FfmpegDemuxer::open(const AVInputFormat& container) {
  format_ = ffmpeg_owned(ffmpeg().avformat_alloc_context());
  format_->pb = io_.get();
  format_->flags |= AVFMT_FLAG_CUSTOM_IO;
  format_->io_open = refuse_to_open;
  const QuietFfmpeg quiet(format_.get(), &logged_error_);
  check(ffmpeg().av_opt_set(format_.get(), "protocol_whitelist", "none", 0));
  check(ffmpeg().av_opt_set(format_.get(), "codec_whitelist", audio_decoder_names().c_str(), 0));
  AVFormatContext* format = format_.release();  // It is freed if it cannot be opened.
  const int status = ffmpeg().avformat_open_input(&format, "", &container, nullptr);
  format_.reset(format);
  // What is logged of a header that could be read concerns tags and the like.
  if (status >= 0) logged_error_.clear();
  check(status);
}

void FfmpegDemuxer::choose_stream() {
  const QuietFfmpeg quiet(format_.get(), &logged_error_);
  const auto streams = [&] { return std::span(format_->streams, format_->nb_streams); };
  for (AVStream* stream : streams()) {
    if (stream->codecpar->codec_type == AVMEDIA_TYPE_VIDEO) stream->discard = AVDISCARD_ALL;
  }
  check(ffmpeg().avformat_find_stream_info(format_.get(), nullptr));
  const int best = ffmpeg().av_find_best_stream(format_.get(), AVMEDIA_TYPE_AUDIO, -1, -1, nullptr, 0);
  if (best < 0) {
    throw DataError({.file = source_.name()},
                    fmt::format("is {} with no audio stream that can be read",
                                format_->iformat->long_name != nullptr ? format_->iformat->long_name
                                                                       : format_->iformat->name),
                    "remove or replace the file");
  }
  stream_ = streams()[static_cast<std::size_t>(best)];
  for (AVStream* stream : streams()) {
    if (stream != stream_) stream->discard = AVDISCARD_ALL;
  }
}

void FfmpegDemuxer::check(int status) {
  if (read_fault_) std::rethrow_exception(std::exchange(read_fault_, nullptr));
  // Parsers skip what they cannot follow, and say so only in the log.
  if (status >= 0 && logged_error_.empty()) return;
  throw_damaged_audio(source_,
                      fmt::format("FFmpeg reports \"{}\"",
                                  logged_error_.empty() ? ffmpeg_error_text(status) : logged_error_));
}

std::int64_t FfmpegDemuxer::stated_frames() const {
  const bool is_exact = is_among(" ape caf tak tta wv ", *format_->iformat) &&
                        format_->duration_estimation_method == AVFMT_DURATION_FROM_STREAM &&
                        stream_->time_base.num == 1 &&
                        stream_->time_base.den == stream_->codecpar->sample_rate;
  // Some programs count the last packet of a CAF file as full.
  const int slack = is_among(" caf ", *format_->iformat) ? std::max(stream_->codecpar->frame_size, 4096) : 0;
  return is_exact && stream_->duration > slack ? stream_->duration - slack : 0;
}

const AVPacket* FfmpegDemuxer::next() {
  const QuietFfmpeg quiet(format_.get(), &logged_error_);
  while (true) {
    ffmpeg().av_packet_unref(packet_.get());
    const int status = ffmpeg().av_read_frame(format_.get(), packet_.get());
    // Several parsers report the end of the file as a failed read. Real ones are in read_fault_.
    const bool at_end = status == AVERROR_EOF || (status == AVERROR(EIO) && io_->eof_reached != 0);
    check(at_end ? 0 : status);
    if (at_end) break;
    if (packet_->stream_index != stream_->index) continue;
    ++packets_;
    if (packet_->size > 0) return packet_.get();
  }
  const int listed = is_mp4() ? ffmpeg().avformat_index_get_entries_count(stream_) : 0;
  if (packets_ < listed) {
    throw_truncated_audio(source_, fmt::format("it holds {} of its {} packets", packets_, listed));
  }
  return nullptr;
}

}  // namespace shardwave
