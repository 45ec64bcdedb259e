#include "shardwave/trainer/nn/transformer.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>
#include <mutex>
#include <tuple>

#include "shardwave/trainer/device/device.h"
#include "shardwave/trainer/nn/precision.h"

namespace shardwave {
namespace {

bool has_tangent(const at::Tensor& x) { return x._fw_grad(/*level=*/0).defined(); }

at::Tensor unfused_attention(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values,
                             const at::Tensor& mask) {
  at::Tensor scores =
      at::matmul(queries / std::sqrt(static_cast<double>(queries.size(3))), keys.transpose(2, 3));
  if (mask.defined()) scores = scores.masked_fill(~mask, -std::numeric_limits<double>::infinity());
  return at::matmul(at::softmax(widened(scores), 3).to(values.dtype()), values);
}

/// LibTorch takes the first that can do the work of cuDNN's kernel, FlashAttention and its own.
at::Tensor fused_attention(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values,
                           const at::Tensor& mask) {
  // With a mask, cuDNN's has given gradients that are NaN.
  if (queries.is_cuda()) at::globalContext().setSDPUseCuDNN(!mask.defined() && has_steady_shapes());
  at::Tensor heads = at::scaled_dot_product_attention(queries, keys, values,
                                                      mask.defined() ? std::optional(mask) : std::nullopt);
  if (queries.is_cuda()) at::globalContext().setSDPUseCuDNN(false);
  return heads;
}

/// The cosines and sines for `turning`. All layers ask for the same few, so the latest are kept.
std::pair<at::Tensor, at::Tensor> rotary_tables(const at::Tensor& turning) {
  using Form = std::tuple<std::int64_t, std::int64_t, at::ScalarType, at::DeviceType>;
  struct Tables {
    Form form;
    at::Tensor cos;
    at::Tensor sin;
  };
  constexpr std::size_t kMostKept = 4;
  static std::mutex mutex;
  static auto& kept = *new std::deque<Tables>;  // CUDA may be gone before a static is destroyed.
  const std::scoped_lock lock(mutex);
  const Form form(turning.size(2), turning.size(3), turning.scalar_type(), turning.device().type());
  if (const auto found = std::ranges::find(kept, form, &Tables::form); found != kept.end())
    return {found->cos, found->sin};
  if (kept.size() == kMostKept) kept.pop_front();
  const at::Tensor angles =
      sinusoid_angles(at::arange(turning.size(2), turning.options()), turning.size(3) / 2);
  kept.push_back({.form = form, .cos = angles.cos(), .sin = angles.sin()});
  return {kept.back().cos, kept.back().sin};
}

}  // namespace

at::Tensor split_heads(const at::Tensor& tokens, std::int64_t heads) {
  return tokens.unflatten(2, {heads, -1}).transpose(1, 2);
}

at::Tensor attend(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values,
                  const at::Tensor& valid) {
  const std::int64_t sharers = queries.size(1) / keys.size(1);
  if (sharers > 1)
    return attend(queries, keys.repeat_interleave(sharers, 1), values.repeat_interleave(sharers, 1), valid);
  const at::Tensor mask = valid.defined() ? valid.unsqueeze(1).unsqueeze(1) : valid;
  const at::Tensor heads = has_tangent(queries) || has_tangent(keys) || has_tangent(values)
                               ? unfused_attention(queries, keys, values, mask)
                               : fused_attention(queries, keys, values, mask);
  return heads.transpose(1, 2).flatten(2);
}

at::Tensor within(const at::Tensor& lengths, std::int64_t frames) {
  return at::arange(frames, lengths.options()) < lengths.unsqueeze(1);
}

at::Tensor rotate(const at::Tensor& heads, std::int64_t features, RotaryPairs pairs) {
  const at::Tensor turning = widened(heads.narrow(3, 0, features));
  const auto [cos, sin] = rotary_tables(turning);
  const bool halves = pairs == RotaryPairs::kHalves;
  const std::int64_t pair_axis = halves ? 3 : 4;
  const std::vector<at::Tensor> parts =
      (halves ? turning.unflatten(3, {2, -1}) : turning.unflatten(3, {-1, 2})).unbind(pair_axis);
  const at::Tensor turned =
      at::stack({(parts[0] * cos) - (parts[1] * sin), (parts[1] * cos) + (parts[0] * sin)}, pair_axis)
          .flatten(3)
          .to(heads.dtype());
  return features == heads.size(3) ? turned : at::cat({turned, heads.slice(3, features)}, 3);
}

at::Tensor sinusoid_angles(const at::Tensor& values, std::int64_t count) {
  constexpr double kLongestPeriod = 10'000;
  const at::Tensor wide = widened(values);
  return wide.unsqueeze(-1) * at::exp(at::arange(count, wide.options()) *
                                      (-std::log(kLongestPeriod) / static_cast<double>(count)));
}

at::Tensor sinusoid_positions(const at::Tensor& tokens) {
  const std::int64_t width = tokens.size(2);
  const at::Tensor places =
      at::arange(tokens.size(1), tokens.options().dtype(at::promote_types(tokens.scalar_type(), at::kFloat)));
  const at::Tensor angles = sinusoid_angles(places, (width + 1) / 2);
  return at::cat({angles.sin(), angles.cos()}, 1).narrow(1, 0, width);
}

Layer time_embedding(const Scope& scope, std::int64_t width, const DenseOptions& options) {
  constexpr std::int64_t kFrequencies = 128;
  return [mlp = silu_mlp(scope["mlp"], 2 * kFrequencies, width, options)](const at::Tensor& times) {
    const at::Tensor angles = sinusoid_angles(times, kFrequencies);
    return mlp(at::cat({angles.cos(), angles.sin()}, -1));
  };
}

at::Tensor plain_norm(const at::Tensor& tokens, double epsilon) {
  return at::layer_norm(tokens, {tokens.size(-1)}, {}, {}, epsilon);
}

Modulation::Modulation(const Scope& scope, std::int64_t width, std::int64_t parts, bool bias)
    : parts_(parts), linear_(linear(scope[1], width, parts * width, zeroed(bias))) {}

std::vector<at::Tensor> Modulation::operator()(const at::Tensor& condition) const {
  return linear_(at::silu(condition)).unsqueeze(1).chunk(parts_, 2);
}

}  // namespace shardwave
