#include "shardwave/trainer/nn/layers.h"

#include "shardwave/trainer/nn/activations.h"
#include "shardwave/trainer/nn/convolution.h"

namespace shardwave {
namespace {

class NormedWeight {
 public:
  NormedWeight(const Scope& scope, at::IntArrayRef shape)
      : direction_(scope.declare("weight_v", shape, uniform(default_bound(shape)))) {
    std::vector<std::int64_t> length_shape(shape.size(), 1);
    length_shape.front() = shape.front();
    length_ = scope.declare("weight_g", length_shape,
                            [direction = direction_](const at::Tensor& length, RandomKey) {
                              length.copy_(at::norm_except_dim(direction, 2, 0));
                            });
  }

  at::Tensor value() const { return at::_weight_norm(direction_, length_, 0); }

 private:
  at::Tensor direction_;
  at::Tensor length_;
};

}  // namespace

Layer sequence(std::vector<Layer> layers) {
  return [layers = std::move(layers)](const at::Tensor& input) {
    at::Tensor x = input;
    for (const Layer& layer : layers) x = layer(x);
    return x;
  };
}

Layer conv1d(const Scope& scope, const Conv1dShape& shape) {
  const NormedWeight weight(scope, {shape.outputs, shape.inputs, shape.kernel});
  const at::Tensor bias = scope.declare("bias", {shape.outputs}, constant(0));
  const std::int64_t padding = ((shape.dilation * (shape.kernel - 1)) + 2 - shape.stride) / 2;
  return [=](const at::Tensor& x) {
    return convolve_1d(x, weight.value(), bias, shape.stride, padding, shape.dilation);
  };
}

Layer grouped_conv1d(const Scope& scope, const Conv1dShape& shape, std::int64_t groups) {
  const std::array weight_shape{shape.outputs, shape.inputs / groups, shape.kernel};
  const NormedWeight weight(scope, weight_shape);
  const at::Tensor bias = scope.declare("bias", {shape.outputs}, uniform(default_bound(weight_shape)));
  return [=](const at::Tensor& x) {
    const std::int64_t padding = shape.dilation * (shape.kernel / 2);
    if (groups == 1) return convolve_1d(x, weight.value(), bias, shape.stride, padding, shape.dilation);
    return at::conv1d(x, weight.value(), bias, shape.stride, padding, shape.dilation, groups);
  };
}

Layer upsampling_conv1d(const Scope& scope, std::int64_t inputs, std::int64_t outputs, std::int64_t stride) {
  const std::array shape{inputs, outputs, 2 * stride};
  const NormedWeight weight(scope, shape);
  const at::Tensor bias = scope.declare("bias", {outputs}, uniform(default_bound(shape)));
  return [=](const at::Tensor& x) {
    // An odd stride's padding is rounded up at both ends, which would lose one sample.
    return convolve_transposed_1d(x, weight.value(), bias, stride, (stride + 1) / 2,
                                  /*output_padding=*/stride % 2);
  };
}

Layer conv2d(const Scope& scope, const Conv2dShape& shape) {
  const std::array weight_shape{shape.outputs, shape.inputs, shape.kernel[0], shape.kernel[1]};
  const NormedWeight weight(scope, weight_shape);
  const at::Tensor bias = scope.declare("bias", {shape.outputs}, uniform(default_bound(weight_shape)));
  return [=](const at::Tensor& x) {
    return convolve_2d(x, weight.value(), bias, shape.stride, {shape.kernel[0] / 2, shape.kernel[1] / 2});
  };
}

Layer snake(const Scope& scope, std::int64_t channels) {
  const at::Tensor alpha = scope.declare("alpha", {1, channels, 1}, constant(1));
  return [alpha](const at::Tensor& x) { return apply_snake(x, alpha); };
}

}  // namespace shardwave
