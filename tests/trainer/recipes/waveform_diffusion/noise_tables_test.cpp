#include "shardwave/trainer/recipes/waveform_diffusion/noise_tables.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <string>

#include "shardwave/dataio/core/error.h"

namespace shardwave {
namespace {

using Steps = std::vector<std::int64_t>;

TEST(NoiseTables, HaveTheKnownValues) {
  const auto linear = noise_levels(NoiseSchedule::kLinear, 1000, every_step(1000));
  EXPECT_NEAR(linear[0].signal, 0.9999, 1e-15);
  EXPECT_NEAR(linear[499].signal, 0.07858724, 5e-9);
  EXPECT_NEAR(linear[999].signal, 4.035830e-5, 5e-12);
  const auto cosine = noise_levels(NoiseSchedule::kCosine, 1000, every_step(1000));
  EXPECT_NEAR(cosine[0].beta, 4.128422e-5, 5e-12);
  EXPECT_NEAR(cosine[499].signal, 0.49384359, 5e-9);
  EXPECT_NEAR(cosine[999].beta, 0.999, 1e-15);
}

TEST(NoiseTables, RespacingKeepsTheKnownSteps) {
  EXPECT_EQ(respaced_steps("10", 1000), (Steps{0, 111, 222, 333, 444, 555, 666, 777, 888, 999}));
  EXPECT_EQ(respaced_steps("ddim4", 1000), (Steps{0, 250, 500, 750}));
  EXPECT_EQ(respaced_steps("ddim3", 1000), (Steps{0, 334, 668}));
  // The first section is the longer one, and its 2.5 rounds to even.
  EXPECT_EQ(respaced_steps("3, 1,2", 16), (Steps{0, 2, 5, 6, 11, 15}));
  for (const char* wrong : {"1", "ddim1", "ddim600", "1001", "600,600", "ddim", "4,", "-4", "ten"})
    EXPECT_THROW(respaced_steps(wrong, 1000), UsageError) << wrong;
}

TEST(NoiseTables, AnyRespacingKeepsTheLevelsOfItsSteps) {
  for (const NoiseSchedule schedule : {NoiseSchedule::kLinear, NoiseSchedule::kCosine}) {
    for (const std::int64_t steps : {kFewestLinearSteps, std::int64_t{200}}) {
      const auto all = noise_levels(schedule, steps, every_step(steps));
      for (std::int64_t count = 2; count <= steps; ++count) {
        const Steps kept = respaced_steps(std::to_string(count), steps);
        ASSERT_EQ(std::ssize(kept), count);
        ASSERT_EQ(std::ranges::adjacent_find(kept, std::greater_equal()), kept.end());
        for (const NoiseLevel& level : noise_levels(schedule, steps, kept)) {
          ASSERT_NEAR(level.signal / all[level.step].signal, 1, 1e-12);
          ASSERT_TRUE(std::isfinite(level.log_variance));
          // A signal without noise stays one.
          ASSERT_NEAR(level.clean_weight + (level.noisy_weight * std::sqrt(level.signal)),
                      std::sqrt(level.signal_before), 1e-9);
        }
      }
    }
  }
}

}  // namespace
}  // namespace shardwave
