#include "shardwave/dataio/audio/convert/polyphase.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <vector>

#include "shardwave/dataio/audio/convert/polyphase_kernel.h"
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

std::int64_t groups_in(const PolyphasePeriod& period) {
  return divide_up(period.outputs, 2 * kPolyphaseLanes);
}

/// A long period fills its vectors better, but its outputs lie farther from their mirrors.
PolyphasePeriod period_of(std::int64_t up, std::int64_t down) {
  const auto reach = static_cast<double>(reach_of(up, down));
  const auto cost = [&](const PolyphasePeriod& period) {
    const double taps = reach + std::min(reach, static_cast<double>(period.inputs) / 8);
    return taps * static_cast<double>(groups_in(period)) / static_cast<double>(period.outputs);
  };
  // Each mirror has a group at least.
  const std::int64_t least = divide_up((2 * kPolyphaseLanes) + 1, up);
  PolyphasePeriod best{least * down, least * up};
  for (std::int64_t repeats = least + 1; repeats * up <= 16 * kPolyphaseLanes; ++repeats) {
    if (const PolyphasePeriod period{repeats * down, repeats * up}; cost(period) < cost(best)) best = period;
  }
  return best;
}

/// The coefficients of the outputs about one mirror.
class MirrorDesign {
 public:
  MirrorDesign(std::int64_t up, std::int64_t down, const PolyphasePeriod& sums, std::int64_t groups)
      : up_(up), down_(down), mirror_{.input_sum = sums.inputs, .output_sum = sums.outputs} {
    for (std::int64_t group = 0; group < groups; ++group)
      add_group(mirror_.first_output() + (group * kPolyphaseLanes));
    mirror_.groups = groups_;
    mirror_.taps =
        divide_up(groups_.back().first_tap + groups_.back().taps(), kPolyphaseLanes) * kPolyphaseLanes;
    if (sums.outputs == 0 || sums.outputs % 2 != 0) return;
    for (std::int64_t tap = 0; tap < mirror_.taps; ++tap)
      centre_.push_back(weights(sums.outputs / 2, tap)[0]);
    mirror_.centre = centre_.data();
  }
  MirrorDesign(const MirrorDesign&) = delete;
  MirrorDesign& operator=(const MirrorDesign&) = delete;

  const PolyphaseMirror& mirror() const { return mirror_; }
  std::int64_t last_input() const { return mirror_.first_input() + mirror_.taps - 1; }
  std::int64_t last_output() const {
    return mirror_.first_output() + (std::ssize(groups_) * kPolyphaseLanes) - 1;
  }

 private:
  double coefficient(std::int64_t output, std::int64_t input) const {
    const auto higher = static_cast<double>(std::max(up_, down_));
    return impulse_response(static_cast<double>((input * up_) - (output * down_)) / higher) *
           static_cast<double>(up_) / higher;
  }

  /// Of the sum and of the difference.
  std::array<float, 2> weights(std::int64_t output, std::int64_t tap) const {
    const std::int64_t input = mirror_.first_input() + tap;
    const double own = coefficient(output, input);
    // An input on the mirror is added to itself.
    const double image = 2 * input == mirror_.input_sum ? 0 : coefficient(output, mirror_.input_sum - input);
    return {static_cast<float>((own + image) / 2), static_cast<float>((own - image) / 2)};
  }

  TapRange taps_of(std::int64_t output) const {
    const std::int64_t next = (output * down_ / up_) + 1 - mirror_.first_input();
    const std::int64_t reach = reach_of(up_, down_);
    return {std::max<std::int64_t>(0, next - reach), next + reach};
  }

  void add_group(std::int64_t output) {
    PolyphaseGroup& group = groups_.emplace_back(PolyphaseGroup{.first_tap = taps_of(output).first});
    for (std::int64_t lane = 0; TapRange& range : group.ranges) {
      const auto [first, end] = taps_of(output + lane++);
      range = {first - group.first_tap, end - group.first_tap};
    }
    const std::int64_t count = group.taps() * kPolyphaseLanes;
    float* const table = tables_.emplace_back(DType::kFloat32, Shape{2, count}).values<float>().data();
    for (std::int64_t i = 0; i < count; ++i) {
      const auto [even, odd] =
          weights(output + (i % kPolyphaseLanes), group.first_tap + (i / kPolyphaseLanes));
      table[i] = even;
      table[count + i] = odd;
    }
    group.even = table;
    group.odd = table + count;
  }

  std::int64_t up_;
  std::int64_t down_;
  PolyphaseMirror mirror_;
  std::vector<PolyphaseGroup> groups_;
  std::vector<Array> tables_;
  std::vector<float> centre_;
};

/// Periods lie on a fixed grid, so an output has the same lane and the same sum in whatever range it is made.
class Polyphase : public Resampler {
 public:
  Polyphase(std::int64_t up, std::int64_t down)
      : period_(period_of(up, down)),
        start_(up, down, {}, divide_up(groups_in(period_), 2)),
        middle_(up, down, period_, groups_in(period_) / 2),
        inputs_before_(std::max(start_.last_input(), middle_.last_input() - period_.inputs)),
        inputs_(inputs_before_ + 1 + std::max(start_.last_input(), middle_.last_input())),
        outputs_before_(start_.last_output()),
        outputs_(outputs_before_ + 1 + middle_.last_output()) {}

  /// Through rounding, an output depends on all that is folded with its inputs.
  FrameRange input_for(FrameRange output) const override {
    const std::int64_t first = period_holding(output.first);
    const std::int64_t last = period_holding(output.first + output.count - 1);
    return {.first = (first * period_.inputs) - inputs_before_,
            .count = ((last - first) * period_.inputs) + inputs_};
  }

  void run(const Planar& in, std::int64_t first, const Planar& out) const override {
    const std::int64_t first_period = period_holding(first);
    const std::int64_t last_period = period_holding(first + out.frames - 1);
    for (std::int64_t period = first_period; period <= last_period; period += polyphase_tile_periods()) {
      for (int c = 0; c < in.channels; ++c) {
        run_tile(in.channel(c), (period - first_period) * period_.inputs, out.channel(c),
                 (period * period_.outputs) - outputs_before_ - first);
      }
    }
  }

 private:
  std::int64_t period_holding(std::int64_t output) const {
    return (output + outputs_before_) / period_.outputs;
  }

  /// A tile that overhangs `in` or `out` goes through a padded copy.
  void run_tile(std::span<const float> in, std::int64_t in_offset, std::span<float> out,
                std::int64_t out_offset) const {
    thread_local std::vector<float> padded_in;
    thread_local std::vector<float> padded_out;
    const std::int64_t more_periods = polyphase_tile_periods() - 1;
    const std::int64_t inputs = inputs_ + (more_periods * period_.inputs);
    const std::int64_t outputs = outputs_ + (more_periods * period_.outputs);
    const bool in_fits = in_offset + inputs <= std::ssize(in);
    const bool out_fits = out_offset >= 0 && out_offset + outputs <= std::ssize(out);
    if (!in_fits) {
      padded_in.assign(static_cast<std::size_t>(inputs), 0);
      copy_overlap(in, padded_in, -in_offset);
    }
    if (!out_fits) padded_out.resize(static_cast<std::size_t>(outputs));
    // The middle's last group may run on into the outputs about the starts, so those come second.
    for (const MirrorDesign* design : {&middle_, &start_}) {
      run_polyphase_tile(period_, design->mirror(),
                         (in_fits ? in.data() + in_offset : padded_in.data()) + inputs_before_,
                         (out_fits ? out.data() + out_offset : padded_out.data()) + outputs_before_);
    }
    if (!out_fits) copy_overlap(padded_out, out, out_offset);
  }

  /// Copies `from` to `to` at `offset`, as far as it fits.
  static void copy_overlap(std::span<const float> from, std::span<float> to, std::int64_t offset) {
    const std::int64_t begin = std::max<std::int64_t>(0, -offset);
    const std::int64_t end = std::min(std::ssize(from), std::ssize(to) - offset);
    if (begin < end) std::copy(from.begin() + begin, from.begin() + end, to.begin() + (begin + offset));
  }

  PolyphasePeriod period_;
  MirrorDesign start_;
  MirrorDesign middle_;
  /// The frames that one period reads and writes: those before its start, and all of them.
  std::int64_t inputs_before_;
  std::int64_t inputs_;
  std::int64_t outputs_before_;
  std::int64_t outputs_;
};

}  // namespace

bool polyphase_fits(int up, int down) {
  // An estimate, which also decides the filter that a ratio gets: the first whole number of periods that
  // fills its vectors to nine tenths, with no taps saved by mirrors.
  std::int64_t outputs = up;
  while (10 * outputs < 9 * kPolyphaseLanes * divide_up(outputs, kPolyphaseLanes)) outputs += up;
  const std::int64_t taps = (2 * reach_of(up, down)) + divide_up((kPolyphaseLanes - 1) * down, up) + 1;
  return divide_up(outputs, kPolyphaseLanes) * kPolyphaseLanes * taps * std::int64_t{sizeof(float)} <=
         kMaxTableBytes;
}

std::shared_ptr<const Resampler> design_polyphase(int up, int down) {
  return std::make_shared<Polyphase>(up, down);
}

}  // namespace shardwave
