#include "shardwave/dataio/audio/codecs/mpeg_codec.h"

#include <fmt/core.h>
#include <mpg123.h>

#include <array>
#include <new>
#include <stdexcept>

#include "shardwave/dataio/audio/headers/fields.h"
#include "shardwave/dataio/audio/samples/deinterleave.h"

namespace shardwave {
namespace {

std::uint64_t kilobits_per_second(bool is_mpeg1, int layer, std::uint64_t code) {
  using Row = std::array<std::uint16_t, 15>;
  constexpr std::array<Row, 5> kRows{
      Row{0, 32, 64, 96, 128, 160, 192, 224, 256, 288, 320, 352, 384, 416, 448},
      Row{0, 32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384},
      Row{0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320},
      Row{0, 32, 48, 56, 64, 80, 96, 112, 128, 144, 160, 176, 192, 224, 256},
      Row{0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160}};
  const int row = is_mpeg1 ? layer - 1 : (layer == 1 ? 3 : 4);
  return kRows.at(static_cast<std::size_t>(row)).at(code);
}

bool is_mono(std::uint64_t header) { return (header >> 6U & 3U) == 3; }

class MpegCodec : public PacketCodec {
 public:
  explicit MpegCodec(std::uint64_t free_bytes) : free_bytes_(free_bytes) {}

  std::optional<Planar> decode(std::string_view packet) override {
    // The filters of the second channel would keep their state across a stretch of mono, however long.
    const int channels = is_mono(big_endian_field(packet, 0, kMpegHeaderBytes)) ? 1 : 2;
    if (channels != channels_) start(channels);
    check(mpg123_feed(handle_.get(), reinterpret_cast<const unsigned char*>(packet.data()), packet.size()));
    unsigned char* audio = nullptr;
    std::size_t bytes = 0;
    int status = mpg123_decode_frame(handle_.get(), nullptr, &audio, &bytes);
    if (status == MPG123_NEW_FORMAT) status = mpg123_decode_frame(handle_.get(), nullptr, &audio, &bytes);
    if (status != MPG123_OK) return std::nullopt;
    const Planar out = buffer_.view(channels_, static_cast<std::int64_t>(bytes / sizeof(float)) / channels_);
    deinterleave(out,
                 [samples = reinterpret_cast<const float*>(audio)](std::int64_t i) { return samples[i]; });
    return out;
  }

 private:
  struct Delete {
    void operator()(mpg123_handle* handle) const noexcept { mpg123_delete(handle); }
  };

  static void check(int status) {
    if (status != MPG123_OK) throw std::logic_error(fmt::format("mpg123: {}", mpg123_plain_strerror(status)));
  }

  void start(int channels) {
    channels_ = channels;
    handle_.reset(mpg123_new(nullptr, nullptr));
    if (!handle_) throw std::bad_alloc();
    // The scan has done the parsing and the trimming, so each packet is to give its samples at once.
    constexpr long kFlags = MPG123_QUIET | MPG123_FORCE_FLOAT | MPG123_NO_RESYNC | MPG123_IGNORE_INFOFRAME |
                            MPG123_IGNORE_STREAMLENGTH | MPG123_NO_READAHEAD;
    check(mpg123_param(handle_.get(), MPG123_FLAGS, kFlags, 0));
    check(mpg123_param(handle_.get(), MPG123_FEEDPOOL, 2, 0));
    if (free_bytes_ > 0) {
      const auto body_bytes = static_cast<long>(free_bytes_ - kMpegHeaderBytes);
      check(mpg123_param(handle_.get(), MPG123_FREEFORMAT_SIZE, body_bytes, 0));
    }
    check(mpg123_open_feed(handle_.get()));
  }

  std::uint64_t free_bytes_;
  int channels_ = 0;
  std::unique_ptr<mpg123_handle, Delete> handle_;
  PlanarBuffer buffer_;
};

}  // namespace

std::optional<MpegHeader> parse_mpeg_header(std::string_view bytes) {
  const std::uint64_t bits = big_endian_field(bytes, 0, kMpegHeaderBytes);
  const std::uint64_t version = bits >> 19U & 3U;
  const int layer = 4 - static_cast<int>(bits >> 17U & 3U);
  const std::uint64_t bit_rate_code = bits >> 12U & 15U;
  const std::uint64_t rate_code = bits >> 10U & 3U;
  if (bits >> 21U != 0x7FF || version == 1 || layer == 4 || bit_rate_code == 15 || rate_code == 3) {
    return std::nullopt;
  }
  const bool is_mpeg1 = version == 3;
  constexpr std::array<std::uint64_t, 3> kMpeg1Rates{44100, 48000, 32000};
  const std::uint64_t rate_hz = kMpeg1Rates.at(rate_code) / (version == 0 ? 4 : 4 - version);
  const std::uint64_t frames = layer == 1 ? 384 : (layer == 2 || is_mpeg1 ? 1152 : 576);
  const std::uint64_t slot_bytes = layer == 1 ? 4 : 1;
  const std::uint64_t size = frames * 125 * kilobits_per_second(is_mpeg1, layer, bit_rate_code) / rate_hz;
  constexpr std::array<std::uint64_t, 4> kSideBytes{17, 9, 32, 17};
  // Checksum, private, copyright, original and emphasis.
  constexpr std::uint64_t kSteadyBits = 0x1010F;
  return MpegHeader{
      .format = {static_cast<std::int64_t>(frames), static_cast<int>(rate_hz), is_mono(bits) ? 1 : 2},
      .layer = layer,
      .unpadded_bytes = size / slot_bytes * slot_bytes,
      .padding_bytes = (bits >> 9U & 1U) * slot_bytes,
      .side_bytes = kSideBytes.at((is_mpeg1 ? 2U : 0U) + (is_mono(bits) ? 1U : 0U)),
      .flags = bits & kSteadyBits};
}

Preroll mpeg_preroll(const MpegHeader& header) {
  // The synthesis filter remembers 512 frames. In layer 3 these need the granule before theirs, whose data
  // may start up to 511 bytes back in the bit reservoir.
  if (header.layer != 3) return {.frames = 512};
  constexpr std::uint64_t kChecksumBytes = 2;
  return {.frames = 1152,
          .bytes = header.format.frames == 1152 ? 511 : 255,
          .overhead_bytes = static_cast<std::int64_t>(kMpegHeaderBytes + kChecksumBytes + header.side_bytes)};
}

std::unique_ptr<PacketCodec> make_mpeg_codec(std::uint64_t free_bytes) {
  return std::make_unique<MpegCodec>(free_bytes);
}

}  // namespace shardwave
