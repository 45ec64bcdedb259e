#pragma once

#include <cstdint>

// Activations and their gradients in float32, each in one pass over memory, on this thread.
namespace shardwave {

/// For x + scale sin(alpha x)^2.
struct SnakeRows {
  /// (rows, channels), like all that has no other shape here.
  const float* x = nullptr;
  std::int64_t rows = 0;
  std::int64_t channels = 0;
  /// Both (channels). The scale is the reciprocal of alpha, which its gradient takes into account.
  const float* alpha = nullptr;
  const float* scale = nullptr;
};

void snake_forward(const SnakeRows& input, float* y);

/// Adds to `by_alpha`, which is (channels).
void snake_backward(const SnakeRows& input, const float* by_y, float* by_x, float* by_alpha);

/// The GELU in its form with tanh.
void gelu_forward(const float* x, std::int64_t count, float* y);
void gelu_backward(const float* x, std::int64_t count, const float* by_y, float* by_x);

}  // namespace shardwave
