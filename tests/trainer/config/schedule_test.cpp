#include "shardwave/trainer/config/schedule.h"

#include <gtest/gtest.h>

#include "shardwave/trainer/config/ema_config.h"
#include "shardwave/trainer/optim/loss_scale.h"

namespace shardwave {
namespace {

using Kind = Schedule::Kind;

TEST(Schedule, InverseWarmsUpAndThenFalls) {
  const Schedule schedule{.kind = Kind::kInverse, .warmup = 0.999};
  EXPECT_NEAR(1.5e-4 * schedule.factor(0, 1), 1.5e-7, 1e-13);
  EXPECT_NEAR(1.5e-4 * schedule.factor(999, 1), 9.460969e-5, 1e-11);
  EXPECT_NEAR(1.5e-4 * schedule.factor(100'000, 1), 1.224745e-4, 1e-10);
}

TEST(Schedule, CosineIsAtHalfInTheMiddleAndStillMovesInTheLastUpdate) {
  const Schedule schedule{.kind = Kind::kCosine};
  EXPECT_EQ(schedule.factor(0, 100), 1);
  EXPECT_NEAR(schedule.factor(50, 100), 0.5, 1e-12);
  EXPECT_GT(schedule.factor(99, 100), 0);
  EXPECT_LT(schedule.factor(99, 100), 1e-3);
}

TEST(Schedule, ExponentialAndConstant) {
  EXPECT_EQ((Schedule{.kind = Kind::kExponential, .exponential_decay = 0.5}.factor(3, 100)), 0.125);
  EXPECT_EQ((Schedule{.kind = Kind::kConstant, .warmup = 0.5}.factor(1, 100)), 0.75);
}

TEST(Schedule, StepsCountFromTheEndOfALinearWarmUp) {
  const Schedule schedule{.kind = Kind::kStep, .warmup_steps = 1000};
  EXPECT_DOUBLE_EQ(schedule.factor(0, 100'000), 1.0 / 1001);
  EXPECT_DOUBLE_EQ(schedule.factor(999, 100'000), 1000.0 / 1001);
  EXPECT_EQ(schedule.factor(80'999, 100'000), 1);
  EXPECT_DOUBLE_EQ(schedule.factor(81'000, 100'000), 0.1);
  EXPECT_DOUBLE_EQ(schedule.factor(90'999, 100'000), 0.1);
  EXPECT_DOUBLE_EQ(schedule.factor(91'000, 100'000), 0.01);
}

TEST(Schedule, PolynomialFallsToItsFloor) {
  const Schedule schedule{.kind = Kind::kPolynomial, .polynomial_power = 2, .floor = 0.1};
  EXPECT_DOUBLE_EQ(schedule.factor(50, 100), 0.25);
  EXPECT_DOUBLE_EQ(schedule.factor(90, 100), 0.1);
}

TEST(Ema, WidthsHaveTheirPublishedExponents) {
  EXPECT_NEAR(exponent_of_width(0.05), 16.972199, 1e-6);
  EXPECT_NEAR(exponent_of_width(0.075), 10.289116, 1e-6);
  EXPECT_NEAR(exponent_of_width(0.1), 6.937204, 1e-6);
}

TEST(Ema, TheRampCopiesAtFirstAndReachesItsCapLate) {
  const EmaConfig ema{.kind = EmaConfig::Kind::kRamped};
  EXPECT_EQ(ema.kept_in(3, 0), 0);
  EXPECT_GT(ema.kept_in(4, 0), 0);
  EXPECT_LT(ema.kept_in(215'443, 0), 0.9999);
  EXPECT_EQ(ema.kept_in(215'445, 0), 0.9999);
}

TEST(LossScale, DoublesAfterEnoughCleanUpdatesInARowAndHasAFloor) {
  LossScale scale{.value = 8, .clean_updates = 1999};
  EXPECT_TRUE(scale.back_off());
  for (int i = 0; i < 1999; ++i) scale.note_clean_update();
  EXPECT_EQ(scale.value, 4);
  scale.note_clean_update();
  EXPECT_EQ(scale.value, 8);
  for (int i = 0; i < 13; ++i) EXPECT_TRUE(scale.back_off());
  EXPECT_FALSE(scale.back_off());
  EXPECT_EQ(scale.value, LossScale::kSmallest);
}

}  // namespace
}  // namespace shardwave
