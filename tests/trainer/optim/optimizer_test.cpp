#include "shardwave/trainer/optim/optimizer.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>

namespace shardwave {
namespace {

TEST(ScheduleFree, FollowsAScalarThroughItsThreePoints) {
  Parameters parameters;
  const at::Tensor y = parameters.declare("p", {1}, constant(1));
  parameters.initialize(RandomKey(0));
  const auto optimizer =
      Optimizer::make(whole_shares(parameters), {.beta1 = 0.9,
                                                 .beta2 = 0.95,
                                                 .eps = 1e-6,
                                                 .weight_decay = 0.01,
                                                 .kind = OptimizerConfig::Kind::kScheduleFree});
  constexpr std::array<std::array<double, 3>, 3> kPoints{
      {{0.899, 0.899, 0.899}, {0.803425, 0.851212, 0.846434}, {0.710044, 0.804156, 0.794745}}};
  for (const auto& [expected_z, expected_x, expected_y] : kPoints) {
    y.mutable_grad() = y.detach().clone();
    optimizer->update(0.1, {}, at::zeros({}));
    optimizer->confirm();
    const Shares state = optimizer->state();
    EXPECT_NEAR(std::ranges::find(state, "p.z", &TensorShare::name)->values.item<double>(), expected_z, 1e-6);
    EXPECT_NEAR(optimizer->results()[0].values.item<double>(), expected_x, 1e-6);
    EXPECT_NEAR(y.item<double>(), expected_y, 1e-6);
  }
}

}  // namespace
}  // namespace shardwave
