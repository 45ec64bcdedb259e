#include "shardwave/dataio/audio/samples/kept_samples.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "shardwave/dataio/audio/samples/hints.h"

namespace shardwave {
namespace {

/// The scan holds them all in memory.
constexpr std::uint64_t kMaxSamples = std::uint64_t{1} << 27U;
/// Enough for GSM, the densest codec that gives integers.
constexpr std::uint64_t kMaxGrowth = 10;
constexpr float kScale16 = 32768;

bool fits_16_bits(float sample) {
  return sample >= -1 && sample < 1 && std::trunc(sample * kScale16) == sample * kScale16;
}

/// Channel after channel, as int16 or as float.
class KeptSamples : public AudioDecoder {
 public:
  KeptSamples(const AudioFormat& format, std::string_view kept) : format_(format), kept_(kept) {}

  AudioFormat format() const override { return format_; }

  void read(std::int64_t first, const Planar& out) override {
    const bool is_narrow = std::ssize(kept_) == format_.frames * format_.channels * 2;
    for (int c = 0; c < out.channels; ++c) {
      const auto position = static_cast<std::uint64_t>((c * format_.frames) + first);
      if (is_narrow) {
        copy<std::int16_t>(position, out.channel(c), 1 / kScale16);
      } else {
        copy<float>(position, out.channel(c), 1);
      }
    }
  }

  void will_read(std::int64_t /*first*/, std::int64_t /*frames*/) override {}

 private:
  template <class Sample>
  void copy(std::uint64_t position, std::span<float> out, float scale) const {
    std::string_view rest = kept_;
    take_hint_bytes(rest, position * sizeof(Sample));
    for (float& sample : out) sample = static_cast<float>(take_hint<Sample>(rest)) * scale;
  }

  AudioFormat format_;
  std::string_view kept_;
};

}  // namespace

std::optional<std::string> keep_samples(AudioDecoder& decoder, std::uint64_t file_bytes) {
  const AudioFormat format = decoder.format();
  const auto count = static_cast<std::uint64_t>(format.frames * format.channels);
  const auto has_room = [&](std::size_t sample_bytes) {
    return count * sample_bytes <= kMaxGrowth * file_bytes;
  };
  if (count > kMaxSamples || !has_room(sizeof(std::int16_t))) return std::nullopt;
  // In one read, since each might start the decoder anew.
  std::vector<float> samples(count);
  decoder.read(0, {samples.data(), format.channels, format.frames});
  if (!std::ranges::all_of(samples, fits_16_bits)) {
    if (!has_room(sizeof(float))) return std::nullopt;
    return std::string(text_of(std::as_bytes(std::span(samples))));
  }
  std::string kept;
  kept.reserve(count * sizeof(std::int16_t));
  for (const float sample : samples) store_hint(kept, static_cast<std::int16_t>(sample * kScale16));
  return kept;
}

std::unique_ptr<AudioDecoder> open_kept_samples(const AudioFormat& format, std::string_view kept) {
  return std::make_unique<KeptSamples>(format, kept);
}

}  // namespace shardwave
