#include "shardwave/dataio/formats/lhotse/sinc_resampling.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>
#include <vector>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/recent.h"

namespace shardwave {
namespace {

/// Makes `up` frames of each `down`. Each of those phases has taps of its own.
struct SincFilter {
  static constexpr double kCrossings = 6;
  static constexpr std::int64_t kMostTaps = 1 << 24;

  SincFilter(std::int64_t from, std::int64_t to)
      : down(from),
        up(to),
        reach(static_cast<std::int64_t>(std::ceil(kCrossings * static_cast<double>(down) / cutoff()))) {
    if (up * width() > kMostTaps) {
      throw DataError({}, fmt::format("resampling by {} to {} takes too long a filter", down, up),
                      "choose rates with a larger common divisor");
    }
    for (std::int64_t phase = 0; phase < up; ++phase) {
      for (std::int64_t i = 0; i < width(); ++i) taps.push_back(tap(phase, first_input(phase) + i));
    }
  }

  double cutoff() const { return 0.99 * static_cast<double>(std::min(down, up)); }
  std::int64_t width() const { return (2 * reach) + 2; }
  std::int64_t first_input(std::int64_t output) const {
    return (output / up * down) + (output % up * down / up) - reach;
  }

  float tap(std::int64_t phase, std::int64_t input) const {
    // PyTorch divides these two in single precision.
    const double delay = static_cast<float>(phase) / static_cast<float>(up);
    const double time = ((static_cast<double>(input) / static_cast<double>(down)) - delay) * cutoff();
    const double angle = std::numbers::pi * std::clamp(time, -kCrossings, kCrossings);
    const double window = std::pow(std::cos(angle / kCrossings / 2), 2);
    return static_cast<float>((angle == 0 ? 1 : std::sin(angle) / angle) * window * cutoff() /
                              static_cast<double>(down));
  }

  std::int64_t down;
  std::int64_t up;
  std::int64_t reach;
  std::vector<float> taps;
};

class SincResampled : public AudioDecoder {
 public:
  SincResampled(std::unique_ptr<AudioDecoder> clip, std::shared_ptr<const SincFilter> filter)
      : clip_(std::move(clip)), stored_(clip_->format()), filter_(std::move(filter)) {}

  AudioFormat format() const override {
    const std::int64_t rest =
        ((stored_.frames % filter_->down * filter_->up) + filter_->down - 1) / filter_->down;
    return {(stored_.frames / filter_->down * filter_->up) + rest, stored_.sample_rate_hz, stored_.channels};
  }

  void read(std::int64_t first, const Planar& out) override {
    if (out.frames == 0) return;
    const std::int64_t start = filter_->first_input(first);
    const Planar in =
        buffer_.view(out.channels, filter_->first_input(first + out.frames - 1) + filter_->width() - start);
    in.clear();
    if (const auto [from, count] = input_of(first, out.frames); count > 0)
      clip_->read(from, in.slice(from - start, count));
    for (std::int64_t i = 0; i < out.frames; ++i) {
      const auto taps = filter_->taps.begin() + ((first + i) % filter_->up * filter_->width());
      const std::int64_t at = filter_->first_input(first + i) - start;
      for (int channel = 0; channel < out.channels; ++channel) {
        out.channel(channel).begin()[i] =
            std::inner_product(taps, taps + filter_->width(), in.channel(channel).begin() + at, 0.0F);
      }
    }
  }

  void will_read(std::int64_t first, std::int64_t frames) override {
    if (const auto [from, count] = input_of(first, frames); frames > 0 && count > 0)
      clip_->will_read(from, count);
  }

 private:
  /// The first frame and the count, within the clip.
  std::pair<std::int64_t, std::int64_t> input_of(std::int64_t first, std::int64_t frames) const {
    const std::int64_t from = std::max<std::int64_t>(0, filter_->first_input(first));
    return {from,
            std::min(stored_.frames, filter_->first_input(first + frames - 1) + filter_->width()) - from};
  }

  std::unique_ptr<AudioDecoder> clip_;
  AudioFormat stored_;
  std::shared_ptr<const SincFilter> filter_;
  PlanarBuffer buffer_;
};

}  // namespace

std::unique_ptr<AudioDecoder> resampled_as_by_lhotse(std::unique_ptr<AudioDecoder> clip, int from_hz,
                                                     int to_hz) {
  if (from_hz == to_hz) return clip;
  // Never destroyed, so that threads may run on at exit.
  static auto& filters = *new Recent<const SincFilter>(16);
  const int common = std::gcd(from_hz, to_hz);
  const std::uint64_t key = (static_cast<std::uint64_t>(from_hz) << 32U) | static_cast<std::uint64_t>(to_hz);
  return std::make_unique<SincResampled>(std::move(clip), filters.get(key, [&] {
    return std::make_shared<const SincFilter>(from_hz / common, to_hz / common);
  }));
}

}  // namespace shardwave
