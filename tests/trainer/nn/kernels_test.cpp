// The trainer's own CPU kernels against ATen in float64, at every SIMD level that this machine has.
#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <cmath>
#include <functional>
#include <limits>
#include <vector>

#include "shardwave/dataio/core/random.h"
#include "shardwave/trainer/nn/activations.h"
#include "shardwave/trainer/nn/convolution.h"

namespace shardwave {
namespace {

using Tensors = std::vector<at::Tensor>;
using Function = std::function<at::Tensor(const Tensors&)>;

/// The result, and then the gradient of each argument for weights that differ throughout the result.
Tensors outcome(const Function& function, const Tensors& arguments, at::ScalarType type) {
  Tensors leaves;
  for (const at::Tensor& argument : arguments) leaves.push_back(argument.to(type).detach().requires_grad_());
  const at::Tensor result = function(leaves);
  result.backward(at::arange(result.numel(), at::kDouble).cos().view(result.sizes()).to(type));
  Tensors all{result.detach()};
  for (const at::Tensor& leaf : leaves) all.push_back(leaf.grad());
  return all;
}

void expect_alike(const Function& ours, const Function& oracle, const Tensors& arguments) {
  at::set_num_threads(1);
  const Tensors expected = outcome(oracle, arguments, at::kDouble);
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    const Tensors found = outcome(ours, arguments, at::kFloat);
    hwy::SetSupportedTargetsForTest(0);
    for (std::size_t i = 0; i < expected.size(); ++i) {
      ASSERT_EQ(found[i].sizes(), expected[i].sizes());
      const auto size = std::max(1.0, expected[i].abs().max().item<double>());
      EXPECT_LT((found[i] - expected[i]).abs().max().item<double>(), 1e-5 * size) << "tensor " << i;
    }
  }
}

class Sizes {
 public:
  explicit Sizes(std::uint64_t seed) : key_(seed) { at::manual_seed(seed); }

  std::int64_t operator()(std::int64_t least, std::int64_t most) {
    return least + static_cast<std::int64_t>(key_.with(drawn_++).below(most - least + 1));
  }

 private:
  RandomKey key_;
  std::uint64_t drawn_ = 0;
};

TEST(Kernels, ConvolveInOneDimension) {
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Sizes draw(seed);
    const std::int64_t inputs = seed % 4 == 0 ? 64 : draw(1, 40);
    const std::int64_t outputs = draw(4, seed % 5 == 0 ? 200 : 20);
    const std::int64_t kernel = draw(1, 9);
    const std::int64_t stride = draw(1, 6);
    const std::int64_t dilation = draw(1, 4);
    const std::int64_t padding = draw(0, 12);
    const std::int64_t length =
        std::max<std::int64_t>(0, ((kernel - 1) * dilation) - (2 * padding)) + draw(1, 30);
    const bool has_bias = seed % 3 != 0;
    Tensors arguments{at::randn({draw(1, 3), inputs, length}), at::randn({outputs, inputs, kernel})};
    if (has_bias) arguments.push_back(at::randn({outputs}));
    const auto bias = [=](const Tensors& x) { return has_bias ? x[2] : at::Tensor(); };
    expect_alike(
        [=](const Tensors& x) { return convolve_1d(x[0], x[1], bias(x), stride, padding, dilation); },
        [=](const Tensors& x) { return at::conv1d(x[0], x[1], bias(x), stride, padding, dilation); },
        arguments);
  }
}

TEST(Kernels, ConvolveTransposed) {
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    Sizes draw(seed);
    const std::int64_t inputs = seed % 4 == 0 ? 64 : draw(4, 40);
    const std::int64_t outputs = draw(1, seed % 5 == 0 ? 200 : 20);
    const std::int64_t stride = draw(1, 8);
    const std::int64_t kernel = draw(1, 2 * stride);
    const std::int64_t padding = draw(0, (kernel - 1) / 2);
    const std::int64_t extra = draw(0, stride - 1);
    expect_alike(
        [=](const Tensors& x) { return convolve_transposed_1d(x[0], x[1], x[2], stride, padding, extra); },
        [=](const Tensors& x) { return at::conv_transpose1d(x[0], x[1], x[2], stride, padding, extra); },
        {at::randn({draw(1, 3), inputs, draw(1, 20)}), at::randn({inputs, outputs, kernel}),
         at::randn({outputs})});
  }
}

TEST(Kernels, ConvolveInTwoDimensions) {
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    Sizes draw(seed);
    const std::int64_t inputs = draw(1, 18);
    const std::int64_t outputs = draw(4, 34);
    const std::array kernel{draw(1, 5), draw(1, 9)};
    const std::array stride{draw(1, 3), draw(1, 3)};
    const std::array padding{kernel[0] / 2, kernel[1] / 2};
    expect_alike([=](const Tensors& x) { return convolve_2d(x[0], x[1], x[2], stride, padding); },
                 [=](const Tensors& x) { return at::conv2d(x[0], x[1], x[2], stride, padding); },
                 {at::randn({draw(1, 2), inputs, draw(1, 9), draw(1, 14)}),
                  at::randn({outputs, inputs, kernel[0], kernel[1]}), at::randn({outputs})});
  }
}

at::Tensor plain_snake(const Tensors& x) { return x[0] + ((x[0] * x[1]).sin().square() / (x[1] + 1e-9)); }
at::Tensor our_snake(const Tensors& x) { return apply_snake(x[0], x[1]); }

TEST(Kernels, SnakeHasAnyNumberOfChannels) {
  for (const std::int64_t channels : {1, 3, 8, 16, 21, 48}) {
    SCOPED_TRACE(channels);
    at::manual_seed(channels);
    expect_alike(our_snake, plain_snake, {at::randn({2, channels, 150}), at::rand({1, channels, 1}) + 0.5});
  }
}

TEST(Kernels, SnakeIsExactAtAnyAngleAndPassesOnWhatIsNotFinite) {
  // The gradient is 1 + sin 2x, which a large x cannot hide as it would in the result.
  const at::Tensor x = at::logspace(-3, 9, 4000).view({1, 20, -1}).clone().requires_grad_();
  const at::Tensor alpha = at::ones({1, 20, 1});
  apply_snake(x, alpha).sum().backward();
  EXPECT_LT((x.grad() - 1 - (2 * x.to(at::kDouble)).sin()).abs().max().item<double>(), 3e-7);
  for (const double value : {std::numeric_limits<double>::infinity(), std::nan("")})
    EXPECT_TRUE(apply_snake(at::full({1, 20, 2}, value), alpha).isnan().all().item<bool>());
}

TEST(Kernels, GeluIsExactFarIntoBothTails) {
  at::manual_seed(0);
  const auto ours = [](const Tensors& x) { return tanh_gelu(x[0]); };
  const auto oracle = [](const Tensors& x) { return at::gelu(x[0], "tanh"); };
  expect_alike(ours, oracle, {at::randn({7, 5001}).t()});
  const at::Tensor sizes = at::logspace(-6, 8, 999);
  const Tensors x{at::cat({sizes, -sizes})};
  const Tensors expected = outcome(oracle, x, at::kDouble);
  const Tensors found = outcome(ours, x, at::kFloat);
  EXPECT_TRUE(at::allclose(found[0].to(at::kDouble), expected[0], 3e-7, 3e-8));
  EXPECT_TRUE(at::allclose(found[1].to(at::kDouble), expected[1], 3e-7, 2e-7));
  EXPECT_TRUE(tanh_gelu(at::full({3}, std::nan(""))).isnan().all().item<bool>());
}

TEST(Kernels, LongInputsGiveTheSameBitsOnAnyNumberOfThreads) {
  at::manual_seed(0);
  const Tensors arguments{at::randn({2, 12, 2400}), at::rand({1, 12, 1}) + 0.5, at::randn({70, 12, 5})};
  const auto ours = [](const Tensors& x) { return convolve_1d(our_snake(x), x[2], {}, 2, 2); };
  expect_alike(ours, [](const Tensors& x) { return at::conv1d(plain_snake(x), x[2], {}, 2, 2); }, arguments);
  const Tensors alone = outcome(ours, arguments, at::kFloat);
  at::set_num_threads(3);
  const Tensors shared = outcome(ours, arguments, at::kFloat);
  at::set_num_threads(1);
  for (std::size_t i = 0; i < alone.size(); ++i)
    EXPECT_TRUE(at::equal(alone[i], shared[i])) << "tensor " << i;
}

TEST(Kernels, RefuseShapesThatDoNotFit) {
  const at::Tensor weight = at::ones({4, 4, 5});
  EXPECT_THROW(convolve_1d(at::ones({1, 3, 9}), weight, {}, 1, 0), c10::Error);
  EXPECT_THROW(convolve_1d(at::ones({1, 4, 4}), weight, {}, 2, 0), c10::Error);
  EXPECT_THROW(convolve_1d(at::ones({1, 4, 9}), weight, at::ones({3}), 1, 0), c10::Error);
  EXPECT_THROW(apply_snake(at::ones({1, 4, 9}), at::ones({1, 3, 1})), c10::Error);
}

}  // namespace
}  // namespace shardwave
