#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace shardwave {

class Settings;

/// The `ema` section: running averages of the last phase's weights.
struct EmaConfig {
  enum class Kind : std::uint8_t { kNone, kFixed, kRamped, kPosthoc };

  Kind kind = Kind::kNone;
  double decay = 0.9999;
  double ramp_power = 0.75;
  std::vector<double> widths{0.05, 0.1};
  double output_width = 0.05;
  /// These three count applied updates.
  std::int64_t every = 1;
  std::int64_t start = 0;
  std::int64_t snapshot_every = 10'000;

  /// The names in a checkpoint, one for each average.
  std::vector<std::string> groups() const;
  /// The average that validation and samples use during training.
  std::size_t main_average() const;
  /// The share of an average that stays in update `count`, from 1, which is a multiple of `every`.
  double kept_in(std::int64_t count, std::size_t average) const;
};

EmaConfig read_ema(Settings& settings);

// Post-hoc EMA, after Karras et al., "Analyzing and Improving the Training Dynamics of Diffusion Models".

/// No profile is wider than the flat one.
inline constexpr double kWidestEma = 0.28;
inline constexpr double kNarrowestEma = 0.001;

/// An average in which update t weighs t^exponent, up to `updates`.
struct EmaProfile {
  double updates = 0;
  double exponent = 0;
};

double exponent_of_width(double relative_width);
/// The inner product of the two weightings.
double overlap(const EmaProfile& a, const EmaProfile& b);

}  // namespace shardwave
