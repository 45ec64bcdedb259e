#include "shardwave/trainer/nn/simd/activation_rows.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

// Highway compiles this file once for each instruction set, and picks one at run time.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "shardwave/trainer/nn/simd/activation_rows.cpp"
#include <hwy/foreach_target.h>
// After the line above, which has to come before any other that includes Highway.
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace shardwave::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr std::size_t kMostLanes = 16;
using Tag = hn::CappedTag<float, kMostLanes>;
using Vector = hn::Vec<Tag>;
using Spill = std::array<float, kMostLanes>;

HWY_INLINE std::int64_t lanes() { return static_cast<std::int64_t>(hn::Lanes(Tag())); }

// These two touch no more than the `count` values that are left in a row.

HWY_INLINE Vector load(const float* from, std::int64_t count) {
  if (HWY_LIKELY(count >= lanes())) return hn::LoadU(Tag(), from);
  Spill values{};
  std::copy_n(from, count, values.begin());
  return hn::LoadU(Tag(), values.data());
}

HWY_INLINE void store(Vector vector, float* to, std::int64_t count) {
  if (HWY_LIKELY(count >= lanes())) {
    hn::StoreU(vector, Tag(), to);
    return;
  }
  Spill values{};
  hn::StoreU(vector, Tag(), values.data());
  std::copy_n(values.begin(), count, to);
}

HWY_NOINLINE Vector sine_by_lanes(Vector angles) {
  Spill values{};
  hn::StoreU(angles, Tag(), values.data());
  for (float& value : values) value = std::sin(value);
  return hn::LoadU(Tag(), values.data());
}

/// Within three units in the last place.
HWY_INLINE Vector sine(Vector angles) {
  constexpr float kLargestVectorAngle = 39'000;
  const Tag d;
  const auto in_range = hn::Lt(hn::Abs(angles), hn::Set(d, kLargestVectorAngle));
  const Vector sines = hn::Sin(d, angles);
  return HWY_LIKELY(hn::AllTrue(d, in_range)) ? sines
                                              : hn::IfThenElse(in_range, sines, sine_by_lanes(angles));
}

void snake_forward_here(const SnakeRows& input, float* y) {
  const auto [xs, rows, channels, alphas, scales] = input;
  for (std::int64_t start = 0; start < rows * channels; start += channels) {
    for (std::int64_t c = 0; c < channels; c += lanes()) {
      const std::int64_t left = channels - c;
      const Vector x = load(xs + start + c, left);
      const Vector wave = sine(hn::Mul(x, load(alphas + c, left)));
      store(hn::MulAdd(hn::Mul(wave, wave), load(scales + c, left), x), y + start + c, left);
    }
  }
}

void snake_backward_here(const SnakeRows& input, const float* by_y, float* by_x, float* by_alpha) {
  const auto [xs, rows, channels, alphas, scales] = input;
  for (std::int64_t start = 0; start < rows * channels; start += channels) {
    for (std::int64_t c = 0; c < channels; c += lanes()) {
      const std::int64_t left = channels - c;
      const Vector x = load(xs + start + c, left);
      const Vector gradient = load(by_y + start + c, left);
      const Vector alpha = load(alphas + c, left);
      const Vector scale = load(scales + c, left);
      const Vector angle = hn::Mul(x, alpha);
      const Vector wave = sine(angle);
      // Of the squared sine, by the angle.
      const Vector slope = sine(hn::Add(angle, angle));
      const Vector scaled = hn::Mul(gradient, scale);
      store(hn::MulAdd(hn::Mul(scaled, alpha), slope, gradient), by_x + start + c, left);
      const Vector change = hn::NegMulAdd(hn::Mul(wave, wave), scale, hn::Mul(slope, x));
      store(hn::MulAdd(scaled, change, load(by_alpha + c, left)), by_alpha + c, left);
    }
  }
}

// The GELU is x times the sigmoid of kLinear x + kCubic x^3, which is twice what its usual form takes the
// tanh of.
constexpr auto kLinear = static_cast<float>(2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
constexpr float kCubic = 0.044715F * kLinear;

/// That sigmoid, and its slope by its own argument.
HWY_INLINE Vector gate_of(Vector x, Vector& slope) {
  const Tag d;
  const Vector logit = hn::Mul(x, hn::MulAdd(hn::Mul(x, x), hn::Set(d, kCubic), hn::Set(d, kLinear)));
  const Vector odds = hn::Exp(d, hn::Neg(hn::Abs(logit)));
  const Vector upper = hn::Div(hn::Set(d, 1), hn::Add(hn::Set(d, 1), odds));
  const Vector lower = hn::Mul(odds, upper);
  slope = hn::Mul(upper, lower);
  return hn::IfThenElse(hn::Lt(x, hn::Zero(d)), lower, upper);
}

void gelu_forward_here(const float* xs, std::int64_t count, float* y) {
  for (std::int64_t i = 0; i < count; i += lanes()) {
    const Vector x = load(xs + i, count - i);
    Vector slope;
    store(hn::Mul(x, gate_of(x, slope)), y + i, count - i);
  }
}

void gelu_backward_here(const float* xs, std::int64_t count, const float* by_y, float* by_x) {
  const Tag d;
  for (std::int64_t i = 0; i < count; i += lanes()) {
    const Vector x = load(xs + i, count - i);
    Vector slope;
    const Vector gate = gate_of(x, slope);
    const Vector rise = hn::MulAdd(hn::Mul(x, x), hn::Set(d, 3 * kCubic), hn::Set(d, kLinear));
    store(hn::Mul(load(by_y + i, count - i), hn::MulAdd(hn::Mul(x, slope), rise, gate)), by_x + i, count - i);
  }
}

}  // namespace
}  // namespace shardwave::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shardwave {

HWY_EXPORT(snake_forward_here);
HWY_EXPORT(snake_backward_here);
HWY_EXPORT(gelu_forward_here);
HWY_EXPORT(gelu_backward_here);

void snake_forward(const SnakeRows& input, float* y) { HWY_DYNAMIC_DISPATCH(snake_forward_here)(input, y); }

void snake_backward(const SnakeRows& input, const float* by_y, float* by_x, float* by_alpha) {
  HWY_DYNAMIC_DISPATCH(snake_backward_here)(input, by_y, by_x, by_alpha);
}

void gelu_forward(const float* x, std::int64_t count, float* y) {
  HWY_DYNAMIC_DISPATCH(gelu_forward_here)(x, count, y);
}

void gelu_backward(const float* x, std::int64_t count, const float* by_y, float* by_x) {
  HWY_DYNAMIC_DISPATCH(gelu_backward_here)(x, count, by_y, by_x);
}

}  // namespace shardwave
#endif
