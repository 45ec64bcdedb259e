#pragma once

#include <cstdint>

#include "shardwave/trainer/nn/layers.h"

// Layers without weight norm, under PyTorch's tensor names. An unset initialiser is PyTorch's default.
namespace shardwave {

struct DenseOptions {
  bool bias = true;
  Initializer weight_start;
  Initializer bias_start;
};

/// Weights and bias that start at zero.
DenseOptions zeroed(bool bias = true);
/// Xavier's uniform weights, and a bias of zero.
DenseOptions xavier_start();

/// Over the last axis.
Layer linear(const Scope& scope, std::int64_t inputs, std::int64_t outputs, const DenseOptions& options = {});

/// A convolution of odd `kernel` over (batch, time, channels) that keeps the length. The weight has Conv1d's
/// shape.
Layer conv_over_time(const Scope& scope, std::int64_t inputs, std::int64_t outputs, std::int64_t kernel,
                     const DenseOptions& options = {});

/// Linear `0`, SiLU, Linear `2`, the last two of one width.
Layer silu_mlp(const Scope& scope, std::int64_t inputs, std::int64_t width, const DenseOptions& options = {});

/// Looks up int64 indices in `weight`.
Layer embedding(const Scope& scope, std::int64_t count, std::int64_t width,
                const Initializer& start = normal(1));

}  // namespace shardwave
