#include "shardwave/dataio/audio/ffmpeg/container.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <utility>

#include "shardwave/dataio/audio/samples/faults.h"

namespace shardwave {
namespace {

/// By the first of FFmpeg's names for each. None of them refers to other files.
constexpr std::string_view kContainers =
    " aac ac3 aiff amr ape asf au avi caf dsf dts dtshd eac3 flv iff loas matroska mlp mov mpc mpc8 mpeg"
    " mpegts mxf nistsphere nut ogg oma rm shn tak truehd tta voc w64 wav wv xwma ";

bool is_listed_in(std::string_view list, const AVInputFormat& container) {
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

int FfmpegContainer::read_bytes(void* user, std::uint8_t* out, int size) noexcept {
  FfmpegContainer& self = *static_cast<FfmpegContainer*>(user);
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

std::int64_t FfmpegContainer::seek_bytes(void* user, std::int64_t offset, int whence) noexcept {
  FfmpegContainer& self = *static_cast<FfmpegContainer*>(user);
  if (whence == AVSEEK_SIZE) return static_cast<std::int64_t>(self.source_.size());
  if ((whence & ~AVSEEK_FORCE) != SEEK_SET || offset < 0) return AVERROR(EINVAL);
  return self.position_ = offset;
}

FfmpegContainer::FfmpegContainer(const ByteSource& source, int flags) : source_(source) {
  constexpr int kBufferBytes = 64 << 10;
  auto* const buffer = static_cast<unsigned char*>(ffmpeg().av_mallocz(kBufferBytes));
  if (buffer == nullptr) throw std::bad_alloc();
  io_ = ffmpeg_owned(
      ffmpeg().avio_alloc_context(buffer, kBufferBytes, 0, this, read_bytes, nullptr, seek_bytes));
  if (const AVInputFormat* container = recognise()) open(*container, flags);
}

bool FfmpegContainer::is_among(std::string_view names) const {
  return is_listed_in(names, *format_->iformat);
}

const AVInputFormat* FfmpegContainer::recognise() {
  const QuietFfmpeg quiet;
  const AVInputFormat* container = nullptr;
  const int score = ffmpeg().av_probe_input_buffer2(io_.get(), &container, "", nullptr, 0, 0);
  check(0);
  if (score < AVPROBE_SCORE_RETRY) return nullptr;
  return is_listed_in(kContainers, *container) ? container : nullptr;
}

void FfmpegContainer::open(const AVInputFormat& container, int flags) {
  format_ = ffmpeg_owned(ffmpeg().avformat_alloc_context());
  format_->pb = io_.get();
  format_->flags |= AVFMT_FLAG_CUSTOM_IO | flags;
  format_->io_open = refuse_to_open;
  const QuietFfmpeg quiet(format_.get(), [this](std::string_view error) {
    if (logged_error_.empty()) logged_error_ = error;
  });
  check(ffmpeg().av_opt_set(format_.get(), "protocol_whitelist", "none", 0));
  check(ffmpeg().av_opt_set(format_.get(), "codec_whitelist", audio_decoder_names().c_str(), 0));
  AVFormatContext* format = format_.release();  // It is freed if it cannot be opened.
  const int status = ffmpeg().avformat_open_input(&format, "", &container, nullptr);
  format_.reset(format);
  // What is logged of a header that could be read concerns tags and the like.
  if (status >= 0) logged_error_.clear();
  check(status);
}

bool FfmpegContainer::is_at_end() const {
  return io_->eof_reached != 0 ||
         (io_->buf_ptr >= io_->buf_end && std::cmp_greater_equal(position_, source_.size()));
}

QuietFfmpeg FfmpegContainer::watch_log() {
  return QuietFfmpeg(format_.get(), [this](std::string_view error) {
    if (!logged_error_.empty()) return;
    if (is_at_end()) {
      ended_early_ = true;
    } else {
      logged_error_ = error;
    }
  });
}

void FfmpegContainer::find_stream_info() {
  const QuietFfmpeg quiet = watch_log();
  check(ffmpeg().avformat_find_stream_info(format_.get(), nullptr));
}

void FfmpegContainer::check(int status) {
  if (read_fault_) std::rethrow_exception(std::exchange(read_fault_, nullptr));
  // Parsers skip what they cannot follow, and say so only in the log.
  if (status >= 0 && logged_error_.empty()) return;
  throw_damaged_audio(source_,
                      fmt::format("FFmpeg reports \"{}\"",
                                  logged_error_.empty() ? ffmpeg_error_text(status) : logged_error_));
}

bool FfmpegContainer::read(AVPacket& packet) {
  const QuietFfmpeg quiet = watch_log();
  ffmpeg().av_packet_unref(&packet);
  const int status = ffmpeg().av_read_frame(format_.get(), &packet);
  // Several parsers report the end of the file as a failed read. Real ones are in read_fault_.
  const bool is_plain_end = status == AVERROR_EOF || (status == AVERROR(EIO) && io_->eof_reached != 0);
  const bool is_early_end = status < 0 && !is_plain_end && is_at_end();
  check(is_plain_end || is_early_end ? 0 : status);
  ended_early_ = ended_early_ || is_early_end;
  return status >= 0;
}

bool FfmpegContainer::read_past_damage(AVPacket& packet) {
  const QuietFfmpeg quiet;
  ffmpeg().av_packet_unref(&packet);
  const int status = ffmpeg().av_read_frame(format_.get(), &packet);
  check(0);
  return status >= 0;
}

}  // namespace shardwave
