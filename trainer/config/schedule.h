#pragma once

#include <cstdint>
#include <vector>

namespace shardwave {

class Settings;

/// How all learning rates change over a run.
struct Schedule {
  enum class Kind : std::uint8_t { kConstant, kInverse, kExponential, kCosine, kStep, kPolynomial };

  Kind kind = Kind::kConstant;
  /// The share of the rate that is still held back shrinks by this factor with each update. 0: no warm-up.
  double warmup = 0;
  double inverse_steps = 200'000;
  double inverse_power = 0.5;
  double exponential_decay = 0.999996;
  /// A linear rise over so many updates, after which the kind starts from its own update 0.
  std::int64_t warmup_steps = 0;
  /// As shares of the run.
  std::vector<double> milestones{0.8, 0.9};
  double step_factor = 0.1;
  double polynomial_power = 0.9;
  /// The least that the kind falls to.
  double floor = 0;

  /// What the base rate is multiplied by in update `index`, from 0, of `updates`.
  double factor(std::int64_t index, std::int64_t updates) const;
};

/// Reads the `schedule` section.
Schedule read_schedule(Settings& settings);

}  // namespace shardwave
