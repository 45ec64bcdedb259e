#pragma once

#include <cstdint>
#include <span>

namespace shardwave {

/// A float32 matrix product whose operands lie anywhere in memory: an element's place is the sum of an offset
/// for its row and one for its column. A convolution and both its gradients are such products, so none has to
/// unfold its input.
///
///     out[out_rows[i] + j * out_step] = bias[j] + the sum over k of
///         left[left_rows[i] + left_depth[k]] * right[right_depth[k] + j * right_step]
struct Product {
  using Offsets = std::span<const std::int64_t>;

  const float* left = nullptr;
  Offsets left_rows;
  Offsets left_depth;

  const float* right = nullptr;
  Offsets right_depth;
  std::int64_t right_step = 1;

  float* out = nullptr;
  Offsets out_rows;
  std::int64_t out_step = 1;

  std::int64_t columns = 0;
  /// Null for none.
  const float* bias = nullptr;
};

// The largest product that `multiply` takes, at any depth. Its operands then stay in a core's own caches.
inline constexpr std::int64_t kMostProductRows = 768;
inline constexpr std::int64_t kMostProductColumns = 128;
// Multiples of these fill the registers at every SIMD level.
inline constexpr std::int64_t kProductTileRows = 6;
inline constexpr std::int64_t kProductTileColumns = 32;

/// On this thread. The order of each sum follows from the depth alone, so cutting a product into parts
/// changes no bit of it.
void multiply(const Product& product);

}  // namespace shardwave
