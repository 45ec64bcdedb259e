#pragma once

#include <array>
#include <cstdint>

#include "shardwave/trainer/nn/aten.h"

// These compute what ATen's convolutions do, and call them on other devices, in other types than float32 and
// under forward-mode differentiation. Otherwise they use the kernels of cpu_convolution.h, and the channels
// of their results lie last in memory. `bias` may be undefined.
namespace shardwave {

at::Tensor convolve_1d(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias,
                       std::int64_t stride, std::int64_t padding, std::int64_t dilation = 1);

at::Tensor convolve_transposed_1d(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias,
                                  std::int64_t stride, std::int64_t padding, std::int64_t output_padding);

at::Tensor convolve_2d(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias,
                       std::array<std::int64_t, 2> stride, std::array<std::int64_t, 2> padding);

}  // namespace shardwave
