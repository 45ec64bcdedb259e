#include <FLAC/stream_decoder.h>

#include <algorithm>
#include <cmath>
#include <exception>
#include <new>
#include <string>
#include <utility>

#include "shardwave/dataio/audio/codecs/flac/flac_codec.h"

namespace shardwave {
namespace {

class LibflacCodec : public PacketCodec {
 public:
  explicit LibflacCodec(std::string_view stream_info) : decoder_(FLAC__stream_decoder_new()) {
    if (!decoder_ || FLAC__stream_decoder_init_stream(decoder_.get(), give_bytes, nullptr, nullptr, nullptr,
                                                      nullptr, take_samples, nullptr, note_fault,
                                                      this) != FLAC__STREAM_DECODER_INIT_STATUS_OK) {
      throw std::bad_alloc();
    }
    std::string head("fLaC\x80\0\0\x22", 8);
    head += stream_info;
    // libFLAC stops at the stated length, which may be too small.
    head.at(21) = static_cast<char>(head.at(21) & 0xF0);
    head.replace(22, 4, 4, '\0');
    unread_ = head;
    FLAC__stream_decoder_process_until_end_of_metadata(decoder_.get());
    unread_ = {};
  }
  LibflacCodec(const LibflacCodec&) = delete;
  LibflacCodec& operator=(const LibflacCodec&) = delete;

  std::optional<Planar> decode(std::string_view packet) override {
    unread_ = packet;
    samples_.reset();
    FLAC__stream_decoder_process_single(decoder_.get());
    if (thrown_) std::rethrow_exception(std::exchange(thrown_, nullptr));
    return faulty_ ? std::nullopt : samples_;
  }

  /// Whether a packet ended too soon, with no fault before that.
  bool ran_dry() const { return ran_dry_; }

 private:
  struct Delete {
    void operator()(FLAC__StreamDecoder* decoder) const noexcept { FLAC__stream_decoder_delete(decoder); }
  };

  static LibflacCodec& self(void* user) { return *static_cast<LibflacCodec*>(user); }

  static FLAC__StreamDecoderReadStatus give_bytes(const FLAC__StreamDecoder* /*decoder*/, FLAC__byte* out,
                                                  std::size_t* size, void* user) {
    std::string_view& unread = self(user).unread_;
    *size = unread.copy(reinterpret_cast<char*>(out), *size);
    unread.remove_prefix(*size);
    if (*size == 0 && !self(user).faulty_) self(user).ran_dry_ = true;
    return *size > 0 ? FLAC__STREAM_DECODER_READ_STATUS_CONTINUE : FLAC__STREAM_DECODER_READ_STATUS_ABORT;
  }

  static FLAC__StreamDecoderWriteStatus take_samples(const FLAC__StreamDecoder* /*decoder*/,
                                                     const FLAC__Frame* packet,
                                                     const FLAC__int32* const* channels,
                                                     void* user) noexcept {
    LibflacCodec& codec = self(user);
    const FLAC__FrameHeader& header = packet->header;
    try {
      codec.samples_ = codec.buffer_.view(static_cast<int>(header.channels), header.blocksize);
    } catch (...) {  // Nothing may be thrown through C.
      codec.thrown_ = std::current_exception();
      return FLAC__STREAM_DECODER_WRITE_STATUS_ABORT;
    }
    const float scale = std::ldexp(1.0F, 1 - static_cast<int>(header.bits_per_sample));
    for (int c = 0; c < codec.samples_->channels; ++c) {
      std::transform(channels[c], channels[c] + header.blocksize, codec.samples_->channel(c).begin(),
                     [scale](FLAC__int32 sample) { return static_cast<float>(sample) * scale; });
    }
    return FLAC__STREAM_DECODER_WRITE_STATUS_CONTINUE;
  }

  /// After a fault libFLAC hands out silence as if it were audio.
  static void note_fault(const FLAC__StreamDecoder* /*decoder*/, FLAC__StreamDecoderErrorStatus /*status*/,
                         void* user) {
    self(user).faulty_ = true;
  }

  std::string_view unread_;
  PlanarBuffer buffer_;
  std::optional<Planar> samples_;
  bool faulty_ = false;
  bool ran_dry_ = false;
  std::exception_ptr thrown_;
  std::unique_ptr<FLAC__StreamDecoder, Delete> decoder_;
};

}  // namespace

std::unique_ptr<PacketCodec> make_libflac_codec(std::string_view stream_info) {
  return std::make_unique<LibflacCodec>(stream_info);
}

bool flac_packet_is_cut_short(std::string_view stream_info, std::string_view bytes) {
  LibflacCodec codec(stream_info);
  return !codec.decode(bytes) && codec.ran_dry();
}

}  // namespace shardwave
