#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace shardwave {

enum class NoiseSchedule : std::uint8_t { kLinear, kCosine };

/// The linear schedule's last beta is 20 / steps, and must stay below 1.
inline constexpr std::int64_t kFewestLinearSteps = 21;

/// One step of a Gaussian diffusion.
struct NoiseLevel {
  /// Its number in training, which is what the network is told.
  std::int64_t step = 0;
  double beta = 0;
  /// The signal's share of the power after this step and before it: the products of 1 - beta.
  double signal = 1;
  double signal_before = 1;
  /// The mean of the step before is clean_weight * x0 + noisy_weight * x.
  double clean_weight = 0;
  double noisy_weight = 0;
  /// Of the variance about that mean. The first step, which has none, takes the second one's.
  double log_variance = 0;
};

/// 0 to `steps` - 1.
std::vector<std::int64_t> every_step(std::int64_t steps);

/// The steps that `respacing` keeps: all if it is empty, evenly strided ones for "ddim50", and so many of
/// each equal section for "10,15,20". Throws UsageError, whose finding goes on from the name of the key.
std::vector<std::int64_t> respaced_steps(std::string_view respacing, std::int64_t steps);

/// The process that visits only the `kept` ones of so many `steps`. They are two or more, in rising order.
std::vector<NoiseLevel> noise_levels(NoiseSchedule schedule, std::int64_t steps,
                                     const std::vector<std::int64_t>& kept);

}  // namespace shardwave
