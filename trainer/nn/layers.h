#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <vector>

#include "shardwave/trainer/nn/parameters.h"

// A layer is a function that holds its parameters. Convolutions are weight-normalised: they declare
// `weight_v`, `weight_g` (its length along the first axis) and `bias`.
namespace shardwave {

using Layer = std::function<at::Tensor(const at::Tensor&)>;

Layer sequence(std::vector<Layer> layers);

struct Conv1dShape {
  std::int64_t inputs = 0;
  std::int64_t outputs = 0;
  std::int64_t kernel = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
};

/// Over (batch, channels, time), padded so that the length is divided by the stride. The bias starts at zero.
Layer conv1d(const Scope& scope, const Conv1dShape& shape);

/// Padded by half the kernel. Each of the `groups` of outputs sees its own share of the inputs.
Layer grouped_conv1d(const Scope& scope, const Conv1dShape& shape, std::int64_t groups);

/// Multiplies the length by `stride` exactly, with a kernel of twice that.
Layer upsampling_conv1d(const Scope& scope, std::int64_t inputs, std::int64_t outputs, std::int64_t stride);

struct Conv2dShape {
  std::int64_t inputs = 0;
  std::int64_t outputs = 0;
  std::array<std::int64_t, 2> kernel{1, 1};
  std::array<std::int64_t, 2> stride{1, 1};
};

/// Padded by half the kernel.
Layer conv2d(const Scope& scope, const Conv2dShape& shape);

/// x + sin(alpha x)^2 / alpha over (batch, channels, time), with an `alpha` for each channel.
Layer snake(const Scope& scope, std::int64_t channels);

}  // namespace shardwave
