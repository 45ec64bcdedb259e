#include "shardwave/dataio/audio/convert/resampler.h"

#include <fmt/core.h>
#include <samplerate.h>

#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "shardwave/dataio/audio/convert/polyphase.h"
#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/recent.h"

namespace shardwave {
namespace {

class Libsamplerate : public Resampler {
 public:
  Libsamplerate(std::int64_t up, std::int64_t down) : up_(up), down_(down) {}

  FrameRange input_for(FrameRange output) const override {
    constexpr std::int64_t kFilterReach = 160;  // Frames of the lower rate; the best converter's is 143.
    const std::int64_t margin = kFilterReach * ((down_ / up_) + 1);
    // The library puts its first output on its first input, so start where the two grids meet.
    const std::int64_t periods = std::max<std::int64_t>(0, (output.first * down_ / up_) - margin) / down_;
    const std::int64_t end = ((output.first + output.count) * down_ / up_) + margin;
    return {.first = periods * down_, .count = end - (periods * down_)};
  }

  void run(const Planar& in, std::int64_t first, const Planar& out) const override {
    const std::int64_t skipped = first - (input_for({first, out.frames}).first / down_ * up_);
    std::vector<float> converted(static_cast<std::size_t>(skipped + out.frames));
    for (int c = 0; c < in.channels; ++c) {
      SRC_DATA data{.data_in = in.channel(c).data(),
                    .data_out = converted.data(),
                    .input_frames = in.frames,
                    .output_frames = std::ssize(converted),
                    .src_ratio = static_cast<double>(up_) / static_cast<double>(down_)};
      const int code = src_simple(&data, SRC_SINC_BEST_QUALITY, 1);
      if (code != 0 || data.output_frames_gen != data.output_frames) {
        throw std::logic_error(fmt::format("libsamplerate stopped early: {}", src_strerror(code)));
      }
      std::copy(converted.begin() + skipped, converted.end(), out.channel(c).begin());
    }
  }

 private:
  std::int64_t up_;
  std::int64_t down_;
};

}  // namespace

std::int64_t resampled_frames(std::int64_t frames, int from_hz, int to_hz) {
  return static_cast<std::int64_t>(((static_cast<__int128_t>(frames) * to_hz) + from_hz - 1) / from_hz);
}

std::shared_ptr<const Resampler> resampler_for(int from_hz, int to_hz, ResamplerKind kind) {
  if (src_is_valid_ratio(static_cast<double>(to_hz) / from_hz) == 0) {
    throw DataError({}, fmt::format("cannot resample from {} Hz to {} Hz", from_hz, to_hz),
                    "choose a rate within a factor of 256");
  }
  const int common = std::gcd(from_hz, to_hz);
  const int up = to_hz / common;
  const int down = from_hz / common;
  if (kind == ResamplerKind::kLibsamplerate || !polyphase_fits(up, down)) {
    return std::make_shared<Libsamplerate>(up, down);
  }
  static Recent<const Resampler> designed(32);
  return designed.get(static_cast<std::uint64_t>(up) << 32U | static_cast<std::uint64_t>(down),
                      [&] { return design_polyphase(up, down); });
}

}  // namespace shardwave
