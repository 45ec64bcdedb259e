#pragma once

#include <cstdint>
#include <vector>

#include "shardwave/trainer/nn/dense.h"

// What the transformers have in common. Tokens are (batch, time, width); heads are (batch, heads, time,
// size).
namespace shardwave {

at::Tensor split_heads(const at::Tensor& tokens, std::int64_t heads);

/// Scaled dot-product attention, from heads back to tokens. `valid` is bool (batch, keys), or undefined for
/// all. With fewer heads of keys, consecutive heads of queries share one. Works under forward-mode
/// differentiation, for which it leaves the fused kernel.
at::Tensor attend(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values,
                  const at::Tensor& valid = {});

/// bool (batch, frames): which frames lie within int64 `lengths`.
at::Tensor within(const at::Tensor& lengths, std::int64_t frames);

enum class RotaryPairs : std::uint8_t {
  kHalves,      ///< Feature j turns with j + features / 2.
  kNeighbours,  ///< 2j with 2j + 1.
};

/// Turns the first `features` of each head by its position in time, in at least float32.
at::Tensor rotate(const at::Tensor& heads, std::int64_t features, RotaryPairs pairs);

/// (...) to (..., count): each value times 10000^(-j / count).
at::Tensor sinusoid_angles(const at::Tensor& values, std::int64_t count);

/// Fixed positions for `tokens` (batch, time, width), as (time, width) in float32 or wider: sines, then
/// cosines.
at::Tensor sinusoid_positions(const at::Tensor& tokens);

/// Times (batch) to (batch, width): 128 cosines and sines, through the silu_mlp `mlp`.
Layer time_embedding(const Scope& scope, std::int64_t width, const DenseOptions& options);

/// LayerNorm over the last axis, without gain or bias.
at::Tensor plain_norm(const at::Tensor& tokens, double epsilon);

/// adaLN: SiLU, then the Linear `1`, which starts at zero, cut into `parts` of (batch, 1, width).
class Modulation {
 public:
  Modulation(const Scope& scope, std::int64_t width, std::int64_t parts, bool bias = true);
  std::vector<at::Tensor> operator()(const at::Tensor& condition) const;

 private:
  std::int64_t parts_;
  Layer linear_;
};

inline at::Tensor modulate(const at::Tensor& tokens, const at::Tensor& shift, const at::Tensor& scale) {
  return at::addcmul(shift, tokens, 1 + scale);
}

}  // namespace shardwave
