// Our own kernels against the CPU, and against plain autograd in float64.
#include <array>

#include "on_gpu.h"
#include "shardwave/trainer/device/device.h"
#include "shardwave/trainer/nn/activations.h"
#include "shardwave/trainer/nn/noise.h"
#include "shardwave/trainer/nn/transformer.h"
#include "shardwave/trainer/optim/optimizer.h"

namespace shardwave {
namespace {

constexpr std::array kTypes{at::kFloat, at::kBFloat16, at::kHalf};

/// Rows that are empty, shorter than one thread's values, not a multiple of those, and longer than a block's.
std::vector<Shape> awkward_shapes() {
  return {{2, 3, 0}, {3, 1, 1}, {2, 5, 7}, {3, 2, 8}, {1, 3, 41}, {2, 3, 4099}};
}

at::Tensor random_values(std::uint64_t seed, const Shape& shape, at::ScalarType type = at::kFloat) {
  return Noise(RandomKey(seed), 0).normal("values", at::empty(shape, type));
}

at::Tensor leaf_on_gpu(const at::Tensor& values) { return to_device(values.detach()).requires_grad_(); }

TEST_F(Device, DrawsAreThoseOfTheKeys) {
  const Noise noise(RandomKey(5), 3);
  const at::Tensor like = to_device(at::empty({3, 1'400'000}));
  const at::Tensor uniform = noise.uniform("a", like).cpu();
  const at::Tensor normal = noise.normal("a", like).cpu();
  for (std::int64_t item = 0; item < 3; ++item) {
    for (std::int64_t i = 0; i < like.size(1); i += 9973) {
      const RandomKey key = RandomKey(5)
                                .with("a")
                                .with(static_cast<std::uint64_t>(3 + item))
                                .with(static_cast<std::uint64_t>(i));
      ASSERT_EQ(uniform[item][i].item<float>(), static_cast<float>(key.uniform()));
      ASSERT_FLOAT_EQ(normal[item][i].item<float>(), static_cast<float>(key.normal()));
    }
  }
}

TEST_F(Device, NoiseIsThatOfTheCpu) {
  const Noise noise(RandomKey(5), 3);
  for (const at::ScalarType type : {at::kFloat, at::kBFloat16, at::kHalf, at::kDouble}) {
    for (const Shape& shape : awkward_shapes()) {
      const at::Tensor host = at::ones(shape, type);
      const at::Tensor gpu = to_device(host);
      EXPECT_TRUE(noise.uniform("a", gpu).cpu().equal(noise.uniform("a", host)));
      EXPECT_TRUE(noise.normal("c", gpu).cpu().allclose(noise.normal("c", host), 1e-6, 1e-7));
    }
  }
}

TEST_F(Device, DropoutAndItsGradientAreThoseOfTheCpu) {
  const Noise noise(RandomKey(7), 2);
  for (const at::ScalarType type : kTypes) {
    for (const Shape& shape : awkward_shapes()) {
      const at::Tensor host = random_values(1, shape, type).requires_grad_();
      const at::Tensor gpu = leaf_on_gpu(host);
      // Transposed, so that the draws follow the indices and not the memory.
      const at::Tensor expected = noise.dropout("b", host.transpose(1, 2), 0.3);
      const at::Tensor found = noise.dropout("b", gpu.transpose(1, 2), 0.3);
      const at::Tensor by_y = random_values(2, expected.sizes().vec(), type);
      expected.backward(by_y);
      found.backward(to_device(by_y));
      EXPECT_TRUE(found.cpu().equal(expected)) << type << at::IntArrayRef(shape);
      EXPECT_TRUE(gpu.grad().cpu().equal(host.grad())) << type << at::IntArrayRef(shape);
    }
  }
}

TEST_F(Device, SnakeAndItsGradientsAreThoseOfTheFormula) {
  for (const at::ScalarType type : kTypes) {
    const double rounding = type == at::kFloat ? 1e-5 : type == at::kHalf ? 0x1p-10 : 0x1p-7;
    for (const Shape& shape : awkward_shapes()) {
      SCOPED_TRACE(c10::str(type, at::IntArrayRef(shape)));
      const at::Tensor x = leaf_on_gpu(3 * random_values(1, shape, type));
      const at::Tensor alpha = leaf_on_gpu(0.2 + random_values(2, {1, shape[1], 1}).abs());
      const at::Tensor by_y = random_values(3, shape, type);
      const at::Tensor y = apply_snake(x, alpha);
      y.backward(to_device(by_y));

      const at::Tensor exact_x = x.detach().cpu().to(at::kDouble).requires_grad_();
      const at::Tensor exact_alpha = alpha.detach().cpu().to(at::kDouble).requires_grad_();
      const at::Tensor exact_y = exact_x + ((exact_alpha * exact_x).sin().square() / exact_alpha);
      exact_y.backward(by_y.to(at::kDouble));
      EXPECT_EQ(y.scalar_type(), type);
      EXPECT_TRUE(y.cpu().to(at::kDouble).allclose(exact_y, rounding, 1e-5));
      EXPECT_TRUE(x.grad().cpu().to(at::kDouble).allclose(exact_x.grad(), rounding, 2e-5));
      EXPECT_TRUE(alpha.grad().cpu().to(at::kDouble).allclose(exact_alpha.grad(), 1e-4, 1e-3));
    }
  }
}

/// The state after five updates, of which the first and the fourth are skipped.
Shares after_schedule_free_updates(bool on_gpu) {
  const auto placed = [=](const at::Tensor& values) { return on_gpu ? to_device(values) : values; };
  Shares parameters;
  // More than one kernel takes.
  for (std::uint64_t i = 0; i < 150; ++i) {
    const auto size = static_cast<std::int64_t>(i);
    const Shape shape = i % 3 == 0 ? Shape{1 + size} : Shape{2, 1 + (size * 7 % 90)};
    parameters.push_back(TensorShare::whole(std::to_string(i), placed(random_values(i, shape))));
  }
  OptimizerConfig config;
  config.kind = OptimizerConfig::Kind::kScheduleFree;
  config.weight_decay = 0.1;
  config.decay_min_axes = 2;
  const std::unique_ptr<Optimizer> optimizer = Optimizer::make(parameters, config);
  for (std::uint64_t step = 0; step < 5; ++step) {
    const bool skips = step % 3 == 0;
    for (std::uint64_t seed = 1000 * step; const TensorShare& share : parameters)
      share.values.mutable_grad() = placed(random_values(++seed, share.shape) * (skips ? NAN : 1));
    optimizer->update(0.01, step == 2 ? placed(at::full({}, 4.0F)) : at::Tensor(),
                      placed(at::full({}, skips ? 1.0F : 0.0F)));
    if (!skips) optimizer->confirm();
  }
  return optimizer->state();
}

TEST_F(Device, ScheduleFreeUpdatesAreThoseOfTheCpu) {
  const Shares expected = after_schedule_free_updates(false);
  const Shares found = after_schedule_free_updates(true);
  ASSERT_EQ(found.size(), 3 + (3 * 150));
  for (std::size_t i = 0; i < found.size(); ++i)
    EXPECT_TRUE(found[i].values.cpu().allclose(expected[i].values, 1e-5, 1e-7)) << found[i].name;
}

TEST_F(Device, RotaryTablesFollowTheLengthAndTheDevice) {
  for (const std::int64_t frames : {5, 9, 5, 1, 2, 3, 4, 9}) {
    const at::Tensor heads = random_values(1, {1, 2, frames, 2});
    // One pair turns by one radian for each frame.
    const at::Tensor angles = at::arange(frames, at::kFloat);
    const at::Tensor expected =
        at::view_as_real(at::view_as_complex(heads) * at::polar(at::ones_like(angles), angles));
    EXPECT_TRUE(rotate(heads, 2, RotaryPairs::kNeighbours).allclose(expected, 1e-5, 1e-6));
    EXPECT_TRUE(rotate(to_device(heads), 2, RotaryPairs::kNeighbours).cpu().allclose(expected, 1e-5, 1e-6));
  }
}

}  // namespace
}  // namespace shardwave
