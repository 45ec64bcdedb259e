#pragma once

#include <array>
#include <cstdint>

#include "shardwave/trainer/nn/aten.h"

// The three passes of a convolution in float32 on the CPU, without autograd. oneDNN, which ATen would use,
// reorders activations and weights for every call, and is slow at weight gradients where it need not.
//
// Images are (batch, channels, height, width). They may have any strides, and are read and made with the
// channels last. Weights are contiguous (outputs, inputs, height, width), and a bias is contiguous or
// undefined. No result depends on the number of threads.
namespace shardwave {

struct ConvolutionAxis {
  /// The lengths before and after the convolution.
  std::int64_t inputs = 1;
  std::int64_t outputs = 1;
  std::int64_t kernel = 1;
  std::int64_t stride = 1;
  std::int64_t padding = 0;
  std::int64_t dilation = 1;

  /// From the first tap to the last.
  std::int64_t reach() const { return (kernel - 1) * dilation; }
};

/// Height, then width.
using ConvolutionAxes = std::array<ConvolutionAxis, 2>;

/// The convolution.
at::Tensor gather_forward(const at::Tensor& inputs, const at::Tensor& weight, const at::Tensor& bias,
                          const ConvolutionAxes& axes);

/// Its transpose, which takes the gradient of its outputs to that of its inputs.
at::Tensor spread_back(const at::Tensor& outputs, const at::Tensor& weight, const at::Tensor& bias,
                       const ConvolutionAxes& axes);

at::Tensor weight_gradient(const at::Tensor& inputs, const at::Tensor& by_outputs,
                           const ConvolutionAxes& axes);

}  // namespace shardwave
