#include "shardwave/sharder/prepare/audio_encoders.h"

#include <FLAC/metadata.h>
#include <FLAC/stream_encoder.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <exception>
#include <vector>

#include "shardwave/dataio/audio/samples/pcm.h"
#include "shardwave/dataio/core/error.h"

namespace shardwave {
namespace {

class PcmEncoder : public AudioEncoder {
 public:
  PcmEncoder(PcmEncoding encoding, const AudioFormat& format, Spool& out) : encoding_(encoding), out_(out) {
    out.reserve(static_cast<std::uint64_t>(format.frames * format.channels) *
                layout_of(encoding).sample_bytes);
  }

  std::uint64_t add(const Planar& samples) override {
    // In parts that stay in the CPU's cache, and for which the allocator needs no fresh pages.
    const std::int64_t at_once = (1 << 14) / samples.channels;
    std::uint64_t clipped = 0;
    for (std::int64_t first = 0; first < samples.frames; first += at_once) {
      const EncodedPcm encoded =
          encode_pcm(samples.slice(first, std::min(at_once, samples.frames - first)), encoding_);
      out_.append(bytes_of(encoded.bytes));
      clipped += encoded.clipped_samples;
    }
    return clipped;
  }

 private:
  PcmEncoding encoding_;
  Spool& out_;
};

class FlacEncoder : public AudioEncoder {
 public:
  FlacEncoder(unsigned bits, const AudioFormat& format, Speakers speakers, Spool& out)
      : scale_(static_cast<float>(1U << (bits - 1))), out_(out) {
    FLAC__StreamEncoder* const encoder = encoder_.get();
    if (encoder == nullptr) throw std::bad_alloc();
    FLAC__stream_encoder_set_channels(encoder, format.channels);
    FLAC__stream_encoder_set_bits_per_sample(encoder, bits);
    FLAC__stream_encoder_set_sample_rate(encoder, format.sample_rate_hz);
    FLAC__stream_encoder_set_streamable_subset(encoder, 0);
    // Without the tag, FLAC takes more than two channels for surround.
    if (format.channels > 2 || speakers != 0) state_layout(speakers);
    if (FLAC__stream_encoder_init_stream(encoder, write, seek, tell, nullptr, this) ==
        FLAC__STREAM_ENCODER_INIT_STATUS_OK)
      return;
    if (fault_) std::rethrow_exception(fault_);
    throw DataError(
        {}, fmt::format("FLAC cannot hold {} channels at {} Hz", format.channels, format.sample_rate_hz),
        "leave out " + option("encoding"));
  }

  std::uint64_t add(const Planar& samples) override {
    std::uint64_t clipped = 0;
    std::vector<FLAC__int32> values(static_cast<std::size_t>(samples.frames * samples.channels));
    std::vector<const FLAC__int32*> channels;
    FLAC__int32* value = values.data();
    for (int c = 0; c < samples.channels; ++c) {
      channels.push_back(value);
      for (const float sample : samples.channel(c)) {
        *value++ = static_cast<FLAC__int32>(std::rint(std::clamp(sample * scale_, -scale_, scale_ - 1)));
        clipped += std::abs(sample) > 1 ? 1 : 0;
      }
    }
    check(FLAC__stream_encoder_process(encoder_.get(), channels.data(),
                                       static_cast<std::uint32_t>(samples.frames)));
    return clipped;
  }

  void finish() override { check(FLAC__stream_encoder_finish(encoder_.get())); }

 private:
  struct Delete {
    void operator()(FLAC__StreamEncoder* encoder) const noexcept { FLAC__stream_encoder_delete(encoder); }
    void operator()(FLAC__StreamMetadata* block) const noexcept { FLAC__metadata_object_delete(block); }
  };

  void state_layout(Speakers speakers) {
    tags_.reset(FLAC__metadata_object_new(FLAC__METADATA_TYPE_VORBIS_COMMENT));
    std::string tag = fmt::format("WAVEFORMATEXTENSIBLE_CHANNEL_MASK=0x{:04X}", speakers);
    FLAC__StreamMetadata* block = tags_.get();
    if (block == nullptr ||
        FLAC__metadata_object_vorbiscomment_append_comment(
            block, {static_cast<std::uint32_t>(tag.size()), reinterpret_cast<FLAC__byte*>(tag.data())},
            /*copy=*/1) == 0 ||
        FLAC__stream_encoder_set_metadata(encoder_.get(), &block, 1) == 0)
      throw std::bad_alloc();
  }

  void check(FLAC__bool has_worked) const {
    if (fault_) std::rethrow_exception(fault_);
    if (has_worked == 0)
      throw std::runtime_error(FLAC__stream_encoder_get_resolved_state_string(encoder_.get()));
  }

  static FLAC__StreamEncoderWriteStatus write(const FLAC__StreamEncoder* /*encoder*/, const FLAC__byte* bytes,
                                              std::size_t size, std::uint32_t /*samples*/,
                                              std::uint32_t /*frame*/, void* context) {
    auto& self = *static_cast<FlacEncoder*>(context);
    try {
      self.out_.write_at(self.position_, std::as_bytes(std::span(bytes, size)));
    } catch (...) {
      self.fault_ = std::current_exception();
      return FLAC__STREAM_ENCODER_WRITE_STATUS_FATAL_ERROR;
    }
    self.position_ += size;
    return FLAC__STREAM_ENCODER_WRITE_STATUS_OK;
  }

  static FLAC__StreamEncoderSeekStatus seek(const FLAC__StreamEncoder* /*encoder*/, FLAC__uint64 position,
                                            void* context) {
    static_cast<FlacEncoder*>(context)->position_ = position;
    return FLAC__STREAM_ENCODER_SEEK_STATUS_OK;
  }

  static FLAC__StreamEncoderTellStatus tell(const FLAC__StreamEncoder* /*encoder*/, FLAC__uint64* position,
                                            void* context) {
    *position = static_cast<FlacEncoder*>(context)->position_;
    return FLAC__STREAM_ENCODER_TELL_STATUS_OK;
  }

  float scale_;
  Spool& out_;
  std::uint64_t position_ = 0;
  std::exception_ptr fault_;
  std::unique_ptr<FLAC__StreamMetadata, Delete> tags_;
  /// Last, since deleting it may still call back.
  std::unique_ptr<FLAC__StreamEncoder, Delete> encoder_{FLAC__stream_encoder_new()};
};

}  // namespace

std::unique_ptr<AudioEncoder> audio_encoder(Encoding encoding, const AudioFormat& format, Speakers speakers,
                                            Spool& out) {
  if (encoding == Encoding::kFlac || encoding == Encoding::kFlac24)
    return std::make_unique<FlacEncoder>(encoding == Encoding::kFlac ? 16 : 24, format, speakers, out);
  return std::make_unique<PcmEncoder>(
      encoding == Encoding::kPcm16 ? PcmEncoding::kPcm16 : PcmEncoding::kFloat32, format, out);
}

}  // namespace shardwave
