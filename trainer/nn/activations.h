#pragma once

#include "shardwave/trainer/nn/aten.h"

namespace shardwave {

/// x + sin(alpha x)^2 / alpha, for `x` of (batch, channels, time) and `alpha` of (1, channels, 1). It keeps
/// only its input for the backward pass, where plain autograd would keep four tensors of that size. On a GPU,
/// and in float32 on the CPU, each direction is one pass over memory. On the CPU the channels then lie last.
at::Tensor apply_snake(const at::Tensor& x, const at::Tensor& alpha);

/// at::gelu(x, "tanh"), which on the CPU spends most of its time on the last bit of a tanh.
at::Tensor tanh_gelu(const at::Tensor& x);

}  // namespace shardwave
