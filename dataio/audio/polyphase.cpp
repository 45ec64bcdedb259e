#include "shardwave/dataio/audio/polyphase.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "shardwave/dataio/audio/polyphase_kernel.h"
#include "shardwave/dataio/core/array.h"

namespace shardwave {
namespace {

// The shortest filter, and its best shape, that a search found to meet the promise with 4 dB to spare.
constexpr std::int64_t kReachAtLowerRate = 64;
constexpr double kKaiserBeta = 11.7;
constexpr double kCutoff = 0.9415;

constexpr std::int64_t kMaxTableBytes = 4 << 20;

std::int64_t divide_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

double bessel_i0(double x) {
  double sum = 1;
  double term = 1;
  for (int k = 1; term > 1e-17 * sum; ++k) {
    term *= x * x / (4.0 * k * k);
    sum += term;
  }
  return sum;
}

/// The filter `distance` frames of the lower rate from its centre.
double impulse_response(double distance) {
  const double position = distance / kReachAtLowerRate;
  if (std::abs(position) >= 1) return 0;
  const double angle = std::numbers::pi * kCutoff * distance;
  static const double peak = bessel_i0(kKaiserBeta);
  return kCutoff * (angle == 0 ? 1 : std::sin(angle) / angle) *
         bessel_i0(kKaiserBeta * std::sqrt(1 - (position * position))) / peak;
}

/// How many input frames on each side of an output can matter to it.
std::int64_t reach_of(std::int64_t up, std::int64_t down) {
  return divide_up(kReachAtLowerRate * std::max(up, down), up);
}

PolyphaseShape shape_of(std::int64_t up, std::int64_t down) {
  // Repeat short periods until they fill their vectors to nine tenths.
  std::int64_t repeats = 1;
  while (10 * repeats * up < 9 * kPolyphaseLanes * divide_up(repeats * up, kPolyphaseLanes)) ++repeats;
  return {.period_in = repeats * down,
          .period_out = repeats * up,
          .groups = divide_up(repeats * up, kPolyphaseLanes),
          .taps = (2 * reach_of(up, down)) + divide_up((kPolyphaseLanes - 1) * down, up) + 1};
}

class Polyphase : public Resampler {
 public:
  Polyphase(std::int64_t up, std::int64_t down)
      : up_(up),
        down_(down),
        reach_(reach_of(up, down)),
        shape_(shape_of(up, down)),
        table_(DType::kFloat32, {shape_.groups, shape_.taps, kPolyphaseLanes}) {
    const auto higher = static_cast<double>(std::max(up, down));
    auto coefficient = table_.values<float>().begin();
    for (std::int64_t group = 0; group < shape_.groups; ++group) {
      for (std::int64_t tap = 0; tap < shape_.taps; ++tap) {
        const std::int64_t input = shape_.group_start(group) - reach_ + tap;
        for (std::int64_t lane = 0; lane < kPolyphaseLanes; ++lane) {
          const std::int64_t output = (group * kPolyphaseLanes) + lane;
          const double distance = static_cast<double>((input * up) - (output * down)) / higher;
          *coefficient++ = static_cast<float>(impulse_response(distance) * static_cast<double>(up) / higher);
        }
      }
      for (std::int64_t lane = 0; lane < kPolyphaseLanes; ++lane) {
        const std::int64_t centre =
            (((group * kPolyphaseLanes) + lane) * down / up) - shape_.group_start(group);
        ranges_.push_back({.first = centre + 1, .end = centre + (2 * reach_) + 1});
      }
    }
  }

  FrameRange input_for(FrameRange output) const override {
    const std::int64_t first = (output.first * down_ / up_) - reach_;
    const std::int64_t last = ((output.first + output.count - 1) * down_ / up_) + reach_;
    return {.first = first, .count = last + 1 - first};
  }

  void run(const Planar& in, std::int64_t first, const Planar& out) const override {
    const std::int64_t in_first = input_for({first, out.frames}).first;
    // Periods lie on a fixed grid, so an output has the same lane and the same sum in whatever range it is
    // made.
    for (std::int64_t period = first / shape_.period_out; period * shape_.period_out < first + out.frames;
         period += polyphase_tile_periods()) {
      for (int c = 0; c < in.channels; ++c) {
        run_tile(in.channel(c), (period * shape_.period_in) - reach_ - in_first, out.channel(c),
                 (period * shape_.period_out) - first);
      }
    }
  }

 private:
  /// A tile that overhangs `in` or `out` goes through a padded copy.
  void run_tile(std::span<const float> in, std::int64_t in_offset, std::span<float> out,
                std::int64_t out_offset) const {
    thread_local std::vector<float> padded_in;
    thread_local std::vector<float> padded_out;
    const bool in_fits = in_offset >= 0 && in_offset + shape_.tile_inputs() <= std::ssize(in);
    const bool out_fits = out_offset >= 0 && out_offset + shape_.tile_outputs() <= std::ssize(out);
    if (!in_fits) {
      padded_in.assign(static_cast<std::size_t>(shape_.tile_inputs()), 0);
      copy_overlap(in, padded_in, -in_offset);
    }
    if (!out_fits) padded_out.resize(static_cast<std::size_t>(shape_.tile_outputs()));
    run_polyphase_tile(shape_, table_.values<float>().data(), ranges_.data(),
                       in_fits ? in.data() + in_offset : padded_in.data(),
                       out_fits ? out.data() + out_offset : padded_out.data());
    if (!out_fits) copy_overlap(padded_out, out, out_offset);
  }

  /// Copies `from` to `to` at `offset`, as far as it fits.
  static void copy_overlap(std::span<const float> from, std::span<float> to, std::int64_t offset) {
    const std::int64_t begin = std::max<std::int64_t>(0, -offset);
    const std::int64_t end = std::min(std::ssize(from), std::ssize(to) - offset);
    if (begin < end) std::copy(from.begin() + begin, from.begin() + end, to.begin() + (begin + offset));
  }

  std::int64_t up_;
  std::int64_t down_;
  std::int64_t reach_;
  PolyphaseShape shape_;
  Array table_;
  std::vector<TapRange> ranges_;
};

}  // namespace

bool polyphase_fits(int up, int down) {
  const PolyphaseShape shape = shape_of(up, down);
  return shape.groups * shape.taps * kPolyphaseLanes * std::int64_t{sizeof(float)} <= kMaxTableBytes;
}

std::shared_ptr<const Resampler> design_polyphase(int up, int down) {
  return std::make_shared<Polyphase>(up, down);
}

}  // namespace shardwave
