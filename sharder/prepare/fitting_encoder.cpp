#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <string_view>
#include <utility>

#include "shardwave/dataio/audio/audio_file.h"
#include "shardwave/dataio/audio/samples/pcm.h"
#include "shardwave/dataio/audio/samples/pcm16_kernel.h"
#include "shardwave/dataio/columns/file_table.h"
#include "shardwave/sharder/prepare/audio_encoders.h"

namespace shardwave {
namespace {

/// Parts of this size stay in the CPU's cache.
constexpr std::size_t kPartSamples = 1U << 14U;
constexpr float kLargest16Bits = 32767 * 0x1p-15F;
/// Below it, the factor that brings a clip to full scale is no float.
constexpr float kFaintestPeak = 0x1p-100F;

using FloatPart = std::array<float, kPartSamples>;

Planar as_one_channel(std::span<float> samples) { return {samples.data(), 1, std::ssize(samples)}; }

/// Passes all of `spool` in parts of at most kPartSamples.
template <class Take>
void for_each_part(const Spool& spool, std::size_t sample_bytes, const Take& take) {
  spool.for_each_chunk([&](Bytes bytes) {
    for (std::size_t at = 0; at < bytes.size(); at += kPartSamples * sample_bytes)
      take(bytes.subspan(at, std::min(bytes.size() - at, kPartSamples * sample_bytes)));
  });
}

template <class Take>
void for_each_float_part(const Spool& spool, const Take& take) {
  FloatPart floats{};
  for_each_part(spool, sizeof(float), [&](Bytes bytes) {
    std::memcpy(floats.data(), bytes.data(), bytes.size());
    take(std::span(floats).first(bytes.size() / sizeof(float)));
  });
}

float peak_of(const Spool& floats) {
  // Magnitudes are ordered like their bits, and a maximum of integers is vectorised.
  std::int32_t peak = 0;
  for_each_float_part(floats, [&](std::span<const float> part) {
    std::int32_t own = 0;
    for (const float sample : part) own = std::max(own, std::bit_cast<std::int32_t>(sample) & INT32_MAX);
    peak = std::max(peak, own);
  });
  return std::bit_cast<float>(peak);
}

bool fits_16_bits(std::span<const float> samples) {
  // Adding 1.5 * 2^8 rounds to a multiple of 2^-15. There is no early exit, so that the loop is vectorised.
  constexpr float kShift = 0x1.8p8F;
  unsigned misfits = 0;
  for (const float sample : samples) {
    misfits |= static_cast<unsigned>((sample + kShift) - kShift != sample) |
               static_cast<unsigned>(sample < -1) | static_cast<unsigned>(sample > kLargest16Bits);
  }
  return misfits == 0;
}

class FittingEncoder : public AudioEncoder {
 public:
  FittingEncoder(bool must_be_exact, EncodedCell& out) : must_be_exact_(must_be_exact), out_(out) {
    out_.bytes = spool_for(2);
  }

  std::uint64_t add(const Planar& samples) override {
    const auto at_once = static_cast<std::int64_t>(kPartSamples) / samples.channels;
    for (std::int64_t first = 0; first < samples.frames; first += at_once) {
      const Planar part = samples.slice(first, std::min(at_once, samples.frames - first));
      for (int c = 0; c < part.channels && !has_floats_; ++c) {
        if (!fits_16_bits(part.channel(c))) widen();
      }
      out_.bytes.append(
          bytes_of(encode_pcm(part, has_floats_ ? PcmEncoding::kFloat32 : PcmEncoding::kPcm16).bytes));
    }
    return 0;
  }

  void finish() override {
    out_.needs_pcm = has_floats_;
    const float peak = has_floats_ && !must_be_exact_ ? peak_of(out_.bytes) : 0;
    if (peak < kFaintestPeak) return;
    // A power of two scales exactly, and leaves the peak in the upper half of the range: 90.3 dB above the
    // error.
    int exponent = 0;
    if (std::frexp(peak, &exponent) > kLargest16Bits) ++exponent;
    out_.form.exponent = exponent;
    out_.needs_pcm = exponent != 0;
    const float scale = std::ldexp(1.0F, -exponent);
    for_each_float_part(std::exchange(out_.bytes, spool_for(2)), [&](std::span<float> part) {
      for (float& sample : part) sample *= scale;
      out_.bytes.append(bytes_of(encode_pcm(as_one_channel(part), PcmEncoding::kPcm16).bytes));
    });
  }

 private:
  Spool spool_for(std::uint64_t sample_bytes) const {
    Spool spool(out_.bytes.folder());
    spool.reserve(static_cast<std::uint64_t>(out_.format.frames * out_.format.channels) * sample_bytes);
    return spool;
  }

  void widen() {
    FloatPart buffer{};
    for_each_part(std::exchange(out_.bytes, spool_for(sizeof(float))), 2, [&](Bytes bytes) {
      const std::span part = std::span(buffer).first(bytes.size() / 2);
      from_pcm16(bytes.data(), as_one_channel(part));
      out_.bytes.append(std::as_bytes(part));
    });
    has_floats_ = true;
  }

  bool must_be_exact_;
  /// Its bytes are interleaved 16-bit samples until one comes that is not, and floats from then on.
  EncodedCell& out_;
  bool has_floats_ = false;
};

}  // namespace

std::unique_ptr<AudioEncoder> fitting_encoder(bool must_be_exact, EncodedCell& out) {
  return std::make_unique<FittingEncoder>(must_be_exact, out);
}

bool is_lossy(const AudioColumn& audio, std::uint64_t row) {
  const auto loses = [](std::string_view codec) {
    constexpr auto kLossy = std::to_array<std::string_view>(
        {"mp1", "mp2", "mp3", "vorbis", "opus", "aac", "ac3", "eac3", "wmav", "wmapro", "amr", "speex"});
    return std::ranges::any_of(kLossy, [&](std::string_view name) { return codec.starts_with(name); });
  };
  if (audio.files() != nullptr && audio.stored_as() == CellEncoding::kAudioFile)
    return loses(AudioScan(audio.files()->scan(row)).codec);
  return std::ranges::all_of(audio.summary().codecs, [&](const auto& codec) { return loses(codec.first); });
}

}  // namespace shardwave
