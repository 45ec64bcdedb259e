#include "shardwave/trainer/optim/schedule.h"

#include <gtest/gtest.h>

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

}  // namespace
}  // namespace shardwave
