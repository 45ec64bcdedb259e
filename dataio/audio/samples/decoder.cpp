#include "shardwave/dataio/audio/samples/decoder.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/limits.h"

namespace shardwave {
namespace {

class Excerpt : public AudioDecoder {
 public:
  Excerpt(std::unique_ptr<AudioDecoder> whole, std::int64_t first, std::int64_t frames)
      : whole_(std::move(whole)), first_(first), frames_(frames) {}

  AudioFormat format() const override {
    AudioFormat format = whole_->format();
    format.frames = frames_;
    return format;
  }
  Speakers speakers() const override { return whole_->speakers(); }
  void read(std::int64_t first, const Planar& out) override { whole_->read(first_ + first, out); }
  void will_read(std::int64_t first, std::int64_t frames) override {
    whole_->will_read(first_ + first, frames);
  }

 private:
  std::unique_ptr<AudioDecoder> whole_;
  std::int64_t first_;
  std::int64_t frames_;
};

bool is_sound(float sample) { return std::abs(sample) <= kMaxSampleMagnitude; }

}  // namespace

void check_audio_format(const AudioFormat& format, const std::string& file) {
  if (format.channels < 1 || format.channels > kMaxChannels || format.sample_rate_hz < 1 ||
      format.sample_rate_hz > kMaxSampleRateHz) {
    throw DataError({.file = file},
                    fmt::format("claims {} channels at {} Hz, but the limits are 1 to {} and 1 to {} Hz",
                                format.channels, format.sample_rate_hz, kMaxChannels, kMaxSampleRateHz),
                    "its header is probably damaged, so replace the file");
  }
  if (format.frames < 1) throw DataError({.file = file}, "holds no samples", "remove or replace the file");
}

void check_samples(const Planar& samples, std::int64_t first_frame, const std::string& file) {
  for (int c = 0; c < samples.channels; ++c) {
    const std::span<const float> channel = samples.channel(c);
    unsigned faults = 0;  // No early exit, so that the loop is vectorised.
    for (const float sample : channel) faults |= is_sound(sample) ? 0U : 1U;
    if (faults == 0) continue;
    const auto bad = std::ranges::find_if_not(channel, is_sound);
    throw DataError({.file = file},
                    fmt::format("frame {} holds the sample {}", first_frame + (bad - channel.begin()), *bad),
                    "repair or remove the file");
  }
}

std::unique_ptr<AudioDecoder> excerpt_of(std::unique_ptr<AudioDecoder> whole, std::int64_t first,
                                         std::int64_t frames) {
  return std::make_unique<Excerpt>(std::move(whole), first, frames);
}

}  // namespace shardwave
