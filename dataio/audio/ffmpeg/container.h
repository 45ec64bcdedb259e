#pragma once

#include <cstdint>
#include <exception>
#include <span>
#include <string>
#include <string_view>

#include "shardwave/dataio/audio/ffmpeg/library.h"
#include "shardwave/dataio/io/byte_source.h"

namespace shardwave {

/// A file as one of FFmpeg's parsers reads it. FFmpeg sees the bytes of `source` and nothing else: it gets no
/// file name, can open nothing, and runs only parsers of formats that stand alone.
class FfmpegContainer {
 public:
  /// `flags` are AVFMT_FLAG_*. Throws DataError if the format is known but the file cannot be opened.
  explicit FfmpegContainer(const ByteSource& source, int flags = 0);
  FfmpegContainer(const FfmpegContainer&) = delete;
  FfmpegContainer& operator=(const FfmpegContainer&) = delete;

  bool is_open() const { return format_ != nullptr; }
  AVFormatContext& format() const { return *format_; }
  std::span<AVStream*> streams() const { return {format_->streams, format_->nb_streams}; }
  /// `names` has a blank before and after each. A format goes by the first of FFmpeg's names for it.
  bool is_among(std::string_view names) const;

  /// Reads ahead to learn what the header does not say of the streams. Throws DataError for damage.
  void find_stream_info();
  /// Of any stream that is not discarded. False at the end. Throws DataError for damage.
  bool read(AVPacket& packet);
  /// The same, but it goes as far as the parser will. Only a failed read of the file throws.
  bool read_past_damage(AVPacket& packet);
  /// Whether the parser wanted more than the file holds.
  bool ended_early() const { return ended_early_; }

 private:
  static int read_bytes(void* user, std::uint8_t* out, int size) noexcept;
  static std::int64_t seek_bytes(void* user, std::int64_t offset, int whence) noexcept;

  const AVInputFormat* recognise();
  void open(const AVInputFormat& container, int flags);
  bool is_at_end() const;
  QuietFfmpeg watch_log();
  void check(int status);

  const ByteSource& source_;
  std::int64_t position_ = 0;
  std::exception_ptr read_fault_;
  std::string logged_error_;
  bool ended_early_ = false;
  FfmpegPtr<AVIOContext> io_;
  FfmpegPtr<AVFormatContext> format_;
};

}  // namespace shardwave
