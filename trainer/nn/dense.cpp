#include "shardwave/trainer/nn/dense.h"

#include <utility>

#include "shardwave/trainer/nn/convolution.h"

namespace shardwave {
namespace {

/// The second is undefined without a bias.
std::pair<at::Tensor, at::Tensor> declare_affine(const Scope& scope, at::IntArrayRef shape,
                                                 const DenseOptions& options) {
  const Initializer usual = uniform(default_bound(shape));
  const at::Tensor weight =
      scope.declare("weight", shape, options.weight_start ? options.weight_start : usual);
  if (!options.bias) return {weight, {}};
  return {weight, scope.declare("bias", {shape.front()}, options.bias_start ? options.bias_start : usual)};
}

}  // namespace

DenseOptions zeroed(bool bias) {
  return {.bias = bias, .weight_start = constant(0), .bias_start = constant(0)};
}

DenseOptions xavier_start() { return {.weight_start = xavier_uniform(), .bias_start = constant(0)}; }

Layer linear(const Scope& scope, std::int64_t inputs, std::int64_t outputs, const DenseOptions& options) {
  return [affine = declare_affine(scope, {outputs, inputs}, options)](const at::Tensor& x) {
    return at::linear(x, affine.first, affine.second);
  };
}

Layer conv_over_time(const Scope& scope, std::int64_t inputs, std::int64_t outputs, std::int64_t kernel,
                     const DenseOptions& options) {
  return [kernel, affine = declare_affine(scope, {outputs, inputs, kernel}, options)](const at::Tensor& x) {
    if (kernel == 1) return at::linear(x, affine.first.squeeze(2), affine.second);
    return convolve_1d(x.transpose(1, 2), affine.first, affine.second, /*stride=*/1, kernel / 2)
        .transpose(1, 2);
  };
}

Layer silu_mlp(const Scope& scope, std::int64_t inputs, std::int64_t width, const DenseOptions& options) {
  return sequence({linear(scope[0], inputs, width, options), [](const at::Tensor& x) { return at::silu(x); },
                   linear(scope[2], width, width, options)});
}

Layer embedding(const Scope& scope, std::int64_t count, std::int64_t width, const Initializer& start) {
  return [table = scope.declare("weight", {count, width}, start)](const at::Tensor& indices) {
    return at::embedding(table, indices);
  };
}

}  // namespace shardwave
