#include "shardwave/dataio/audio/samples/pcm.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "shardwave/dataio/audio/samples/deinterleave.h"
#include "shardwave/dataio/audio/samples/pcm16_kernel.h"
#include "shardwave/dataio/core/array.h"
#include "shardwave/dataio/core/error.h"

namespace shardwave {
namespace {

using Type = PcmLayout::Type;

template <class T>
T load(const std::byte* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

void decode_unscaled(const std::byte* raw, const PcmLayout& layout, const Planar& out) {
  const std::int64_t width = layout.sample_bytes;
  const bool little = layout.big_endian == 0;
  if (little && layout.type == Type::kFloat && width == 4) {
    deinterleave(out, [=](std::int64_t i) { return load<float>(raw + (4 * i)); });
    return;
  }
  const auto spare_bits = static_cast<unsigned>(64 - (8 * width));
  const auto top_aligned = [=](std::int64_t i) {
    const auto word = load<std::uint64_t>(raw + (width * i));
    return (little ? word : __builtin_bswap64(word) >> spare_bits) << spare_bits;
  };
  if (layout.type != Type::kFloat) {
    const std::uint64_t sign = layout.type == Type::kUnsigned ? std::uint64_t{1} << 63U : 0;
    deinterleave(out, [=](std::int64_t i) {
      return static_cast<float>(static_cast<std::int64_t>(top_aligned(i) ^ sign)) * 0x1p-63F;
    });
  } else if (width == 4) {
    deinterleave(out, [=](std::int64_t i) {
      return std::bit_cast<float>(static_cast<std::uint32_t>(top_aligned(i) >> 32U));
    });
  } else {
    deinterleave(out,
                 [=](std::int64_t i) { return static_cast<float>(std::bit_cast<double>(top_aligned(i))); });
  }
}

/// `raw` has 8 bytes to spare after the last sample.
void decode(const std::byte* raw, const PcmLayout& layout, float scale, const Planar& out) {
  if (layout.big_endian == 0 && layout.type == Type::kSigned && layout.sample_bytes == 2) {
    from_pcm16(raw, out, scale);
    return;
  }
  decode_unscaled(raw, layout, out);
  for (int c = 0; c < out.channels && scale != 1; ++c) {
    for (float& sample : out.channel(c)) sample *= scale;
  }
}

class PcmDecoder : public AudioDecoder {
 public:
  PcmDecoder(ByteSourcePtr source, const AudioFormat& format, const PcmLayout& layout, float scale)
      : source_(std::move(source)), format_(format), layout_(layout), scale_(scale) {}

  AudioFormat format() const override { return format_; }

  void read(std::int64_t first, const Planar& out) override {
    constexpr std::int64_t kBytesAtOnce = 1 << 20;
    constexpr std::uint64_t kLargestUnit = 1U << 16U;
    thread_local const std::shared_ptr<std::byte> raw = allocate_bytes(kBytesAtOnce + (2 * kLargestUnit) + 8);
    const std::uint64_t unit = std::min(source_->read_unit(), kLargestUnit);
    const std::int64_t frame_bytes = std::int64_t{layout_.sample_bytes} * format_.channels;
    for (std::int64_t done = 0; done < out.frames;) {
      const std::int64_t frames = std::min(out.frames - done, kBytesAtOnce / frame_bytes);
      const std::uint64_t start = layout_.offset + static_cast<std::uint64_t>((first + done) * frame_bytes);
      const std::uint64_t end = start + static_cast<std::uint64_t>(frames * frame_bytes);
      const std::uint64_t wide_start = start / unit * unit;
      const std::uint64_t wide_end = std::max(end, std::min((end + unit - 1) / unit * unit, source_->size()));
      source_->read(wide_start, {raw.get(), wide_end - wide_start});
      decode(raw.get() + (start - wide_start), layout_, scale_, out.slice(done, frames));
      done += frames;
    }
    if (layout_.type == Type::kFloat) check_samples(out, first, source_->name());
  }

  void will_read(std::int64_t first, std::int64_t frames) override {
    const std::int64_t frame_bytes = std::int64_t{layout_.sample_bytes} * format_.channels;
    source_->will_read(layout_.offset + static_cast<std::uint64_t>(first * frame_bytes),
                       static_cast<std::uint64_t>(frames * frame_bytes));
  }

 private:
  ByteSourcePtr source_;
  AudioFormat format_;
  PcmLayout layout_;
  float scale_;
};

void interleave(const Planar& samples, std::byte* out) {
  const auto step = sizeof(float) * static_cast<std::size_t>(samples.channels);
  for (int c = 0; c < samples.channels; ++c) {
    std::size_t offset = sizeof(float) * static_cast<std::size_t>(c);
    for (const float sample : samples.channel(c)) {
      std::memcpy(out + offset, &sample, sizeof sample);
      offset += step;
    }
  }
}

}  // namespace

std::string codec_name(const PcmLayout& layout) {
  return fmt::format("{}{}", layout.type == Type::kFloat ? "float" : "pcm", 8 * layout.sample_bytes);
}

std::unique_ptr<AudioDecoder> open_pcm(ByteSourcePtr source, const AudioFormat& format,
                                       const PcmLayout& layout, float scale) {
  check_audio_format(format, source->name());
  const std::uint32_t width = layout.sample_bytes;
  if (layout.type == Type::kFloat ? width != 4 && width != 8 : width < 1 || width > 8) {
    throw DataError({.file = source->name()}, fmt::format("{} samples are not supported", codec_name(layout)),
                    "convert the file to 16-bit or float32 WAV");
  }
  return std::make_unique<PcmDecoder>(std::move(source), format, layout, scale);
}

PcmLayout layout_of(PcmEncoding encoding) {
  return encoding == PcmEncoding::kPcm16 ? PcmLayout{} : PcmLayout{.sample_bytes = 4, .type = Type::kFloat};
}

EncodedPcm encode_pcm(const Planar& samples, PcmEncoding encoding) {
  const auto count = static_cast<std::size_t>(samples.frames * samples.channels);
  EncodedPcm encoded{.bytes = std::string(count * layout_of(encoding).sample_bytes, '\0')};
  auto* const out = reinterpret_cast<std::byte*>(encoded.bytes.data());
  if (encoding == PcmEncoding::kFloat32) {
    interleave(samples, out);
  } else {
    encoded.clipped_samples = to_pcm16(samples, out);
  }
  return encoded;
}

}  // namespace shardwave
