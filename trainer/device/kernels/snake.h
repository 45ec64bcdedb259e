#pragma once

#include <cmath>

#include "shardwave/trainer/device/kernels/values.h"

// x + sin(alpha x)^2 / alpha. A row is one channel of one item.
namespace shardwave::kernels {

/// Keeps the quotient finite where alpha is 0.
constexpr float kSnakeOffset = 1e-9F;

struct SnakeInput {
  Rows rows;
  std::int64_t channels;
  const void* x;
  const float* alphas;
  Element element;

  float alpha_of(const Stripe& stripe) const { return alphas[stripe.row % channels]; }
};

struct SnakeForward {
  static constexpr const char* kName = "shardwave_snake_forward";

  SnakeInput input;
  void* y;

  std::int64_t threads() const { return input.rows.threads(); }

  void operator()(std::int64_t thread) const {
    const Stripe stripe = input.rows.stripe_of(thread);
    const float alpha = input.alpha_of(stripe);
    const float scale = 1 / (alpha + kSnakeOffset);
    with_type(input.element, [&]<class Type>(Type) {
      const Loaded<Type> x(input.x, stripe);
      stripe.for_each([&](int i, std::int64_t column) {
        const float wave = std::sin(alpha * x[i]);
        store<Type>(y, stripe.place(column), x[i] + (wave * wave * scale));
      });
    });
  }
};

struct SnakeBackward {
  static constexpr const char* kName = "shardwave_snake_backward";

  SnakeInput input;
  const void* by_y;
  void* by_x;
  /// One for each thread. Adding them up afterwards gives the same sum in every run.
  float* by_alpha;

  std::int64_t threads() const { return input.rows.threads(); }

  void operator()(std::int64_t thread) const {
    const Stripe stripe = input.rows.stripe_of(thread);
    const float alpha = input.alpha_of(stripe);
    const float scale = 1 / (alpha + kSnakeOffset);
    with_type(input.element, [&]<class Type>(Type) {
      const Loaded<Type> x(input.x, stripe);
      const Loaded<Type> gradient(by_y, stripe);
      float sum = 0;
      stripe.for_each([&](int i, std::int64_t column) {
        float sine = 0;
        float cosine = 0;
        ::sincosf(alpha * x[i], &sine, &cosine);
        // Of the squared sine, by the angle.
        const float slope = 2 * sine * cosine;
        const float scaled = gradient[i] * scale;
        store<Type>(by_x, stripe.place(column), gradient[i] + (scaled * alpha * slope));
        sum += scaled * ((slope * x[i]) - (sine * sine * scale));
      });
      by_alpha[thread] = sum;
    });
  }
};

}  // namespace shardwave::kernels
