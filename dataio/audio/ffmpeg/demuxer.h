#pragma once

#include <cstdint>
#include <exception>
#include <string>
#include <string_view>

#include "shardwave/dataio/audio/ffmpeg/library.h"
#include "shardwave/dataio/io/byte_source.h"

namespace shardwave {

/// The packets of a container's main audio stream. FFmpeg sees the bytes of `source` and nothing else: it
/// gets no file name, can open nothing, and runs only parsers of formats that stand alone.
class FfmpegDemuxer {
 public:
  /// Throws DataError if the format is known but the file has no audio, or cannot be opened.
  explicit FfmpegDemuxer(const ByteSource& source);
  FfmpegDemuxer(const FfmpegDemuxer&) = delete;
  FfmpegDemuxer& operator=(const FfmpegDemuxer&) = delete;

  bool is_open() const { return stream_ != nullptr; }
  const AVStream& stream() const { return *stream_; }
  bool is_mp4() const { return std::string_view(format_->iformat->name).starts_with("mov,"); }

  /// The least length that the header promises. 0 for the formats that only estimate it.
  std::int64_t stated_frames() const;

  /// Null at the end. Valid until the next call. Throws DataError for damage.
  const AVPacket* next();

 private:
  static int read_bytes(void* user, std::uint8_t* out, int size) noexcept;
  static std::int64_t seek_bytes(void* user, std::int64_t offset, int whence) noexcept;

  const AVInputFormat* recognise();
  void open(const AVInputFormat& container);
  void choose_stream();
  void check(int status);

  const ByteSource& source_;
  std::int64_t position_ = 0;
  std::exception_ptr read_fault_;
  std::string logged_error_;
  FfmpegPtr<AVIOContext> io_;
  FfmpegPtr<AVFormatContext> format_;
  FfmpegPtr<AVPacket> packet_ = ffmpeg_owned(ffmpeg().av_packet_alloc());
  AVStream* stream_ = nullptr;
  std::int64_t packets_ = 0;
};

}  // namespace shardwave
