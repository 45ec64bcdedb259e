#pragma once

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libavutil/opt.h>
}

#include <functional>
#include <memory>
#include <new>
#include <string>
#include <string_view>

namespace shardwave {

// clang-format off
#define SHARDWAVE_FFMPEG_FUNCTIONS(EACH) \
  EACH(av_channel_layout_from_mask) EACH(av_codec_is_decoder) EACH(av_codec_iterate) \
  EACH(av_find_best_stream) EACH(av_frame_alloc) EACH(av_frame_free) EACH(av_frame_get_side_data) \
  EACH(av_freep) EACH(av_log_default_callback) EACH(av_log_set_callback) EACH(av_mallocz) \
  EACH(av_new_packet) EACH(av_opt_set) EACH(av_packet_alloc) EACH(av_packet_free) \
  EACH(av_packet_get_side_data) EACH(av_packet_unref) EACH(av_probe_input_buffer2) EACH(av_read_frame) \
  EACH(av_rescale_q) EACH(av_strerror) \
  EACH(avcodec_alloc_context3) EACH(avcodec_descriptor_get) EACH(avcodec_find_decoder) \
  EACH(avcodec_find_decoder_by_name) EACH(avcodec_free_context) EACH(avcodec_get_name) EACH(avcodec_open2) \
  EACH(avcodec_receive_frame) EACH(avcodec_send_packet) \
  EACH(avformat_alloc_context) EACH(avformat_close_input) EACH(avformat_find_stream_info) \
  EACH(avformat_index_get_entries_count) EACH(avformat_open_input) \
  EACH(avio_alloc_context) EACH(avio_context_free)
// clang-format on

/// FFmpeg's functions. They are looked up on first use, because the libraries bring in over a hundred more,
/// which would slow the start of every command.
struct Ffmpeg {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a member's name.
#define SHARDWAVE_DECLARE(name) decltype(&::name) name = nullptr;
  SHARDWAVE_FFMPEG_FUNCTIONS(SHARDWAVE_DECLARE)
#undef SHARDWAVE_DECLARE
};

/// Throws IoError if the libraries cannot be loaded.
const Ffmpeg& ffmpeg();

std::string ffmpeg_error_text(int code);

struct FfmpegFree {
  void operator()(AVCodecContext* codec) const { ffmpeg().avcodec_free_context(&codec); }
  void operator()(AVFormatContext* format) const { ffmpeg().avformat_close_input(&format); }
  void operator()(AVFrame* frame) const { ffmpeg().av_frame_free(&frame); }
  void operator()(AVPacket* packet) const { ffmpeg().av_packet_free(&packet); }
  void operator()(AVIOContext* io) const {
    ffmpeg().av_freep(static_cast<void*>(&io->buffer));
    ffmpeg().avio_context_free(&io);
  }
};

template <class Object>
using FfmpegPtr = std::unique_ptr<Object, FfmpegFree>;

/// Takes what one of FFmpeg's allocators gave.
template <class Object>
FfmpegPtr<Object> ffmpeg_owned(Object* object) {
  if (object == nullptr) throw std::bad_alloc();
  return FfmpegPtr<Object>(object);
}

/// While it lives, what FFmpeg logs on this thread stays off stderr. Other users of FFmpeg in the process
/// are logged as before.
class QuietFfmpeg {
 public:
  /// The errors that `watched` logs go to `take_error`.
  explicit QuietFfmpeg(const void* watched = nullptr, std::function<void(std::string_view)> take_error = {});
  QuietFfmpeg(const QuietFfmpeg&) = delete;
  QuietFfmpeg& operator=(const QuietFfmpeg&) = delete;
  ~QuietFfmpeg();

  static void log(void* object, int level, const char* format, va_list arguments) noexcept;

 private:
  const void* watched_;
  std::function<void(std::string_view)> take_error_;
  const QuietFfmpeg* outer_;
};

}  // namespace shardwave
