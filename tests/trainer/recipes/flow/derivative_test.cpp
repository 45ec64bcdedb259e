#include <gtest/gtest.h>

#include "shardwave/trainer/nn/transformer.h"
#include "shardwave/trainer/recipes/flow/network.h"

namespace shardwave::flow {
namespace {

/// A small MeanFlow network in float64, none of whose weights is zero.
class FlowDerivative : public testing::TestWithParam<bool> {
 protected:
  FlowDerivative() {
    for (const at::Tensor& tensor : parameters_.tensors()) tensor.set_data(0.3 * draw(tensor.sizes()));
  }

  at::Tensor draw(at::IntArrayRef shape) {
    const at::Tensor values = at::empty(shape, at::kFloat);
    normal(1)(values, RandomKey(draws_++));
    return values.to(at::kDouble);
  }

  std::uint64_t draws_ = 0;
  Parameters parameters_;
  Network network_{Scope(parameters_),
                   {.latent_dim = 3,
                    .heads = 2,
                    .head_size = 4,
                    .ffn_width = 10,
                    .joint_blocks = 2,
                    .audio_blocks = 1,
                    .text = {.tokens = 4, .width = 5}}};
};

TEST_P(FlowDerivative, MatchesCentralDifferences) {
  const bool is_padded = GetParam();
  const Point point{.latents = draw({3, 9, 3}),
                    .valid = is_padded ? within(at::tensor({9, 1, 6}), 9) : at::Tensor(),
                    .time = at::tensor({0.9, 0.5, 0.2}, at::kDouble)};
  const at::Tensor earlier = at::tensor({0.1, 0.5, 0.0}, at::kDouble);
  const Text text = network_.project({.tokens = draw({3, 4, 5}), .pooled = draw({3, 5})});

  // With the latents at rest, only the smaller part that is due to time is left.
  for (const at::Tensor& velocity : {draw({3, 9, 3}), at::zeros({3, 9, 3}, at::kDouble)}) {
    const auto moved = [&](double step) {
      return network_(
          {.latents = point.latents + (step * velocity), .valid = point.valid, .time = point.time + step},
          earlier, text);
    };
    constexpr double kStep = 1e-6;
    const at::Tensor expected = (moved(kStep) - moved(-kStep)) / (2 * kStep);
    const at::Tensor found = network_.derivative(point, earlier, text, velocity);

    const auto size = expected.abs().max().item<double>();
    EXPECT_GT(size, 0.1);
    EXPECT_LT((found - expected).abs().max().item<double>(), 1e-7 * size);
    EXPECT_EQ(found.scalar_type(), at::kDouble);
    EXPECT_FALSE(found.requires_grad());
  }
}

INSTANTIATE_TEST_SUITE_P(PaddedOrNot, FlowDerivative, testing::Bool());

}  // namespace
}  // namespace shardwave::flow
