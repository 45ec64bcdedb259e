#pragma once

#include "shardwave/dataio/core/random.h"
#include "shardwave/trainer/device/kernels/values.h"

// Value number i of a row comes from that row's key, with(i).
namespace shardwave::kernels {

inline float normal_value(RandomKey key) { return static_cast<float>(key.normal()); }

inline float uniform_value(RandomKey key) {
  // The largest float below 1, to which a double would sometimes round up.
  constexpr float kBelowOne = 1 - 0x1p-24F;
  const auto value = static_cast<float>(key.uniform());
  return value < kBelowOne ? value : kBelowOne;
}

/// The factor by which dropout multiplies a value.
struct DropoutFactor {
  /// Of 53 bits. This gives what key.uniform() >= probability does.
  std::uint64_t least_kept;
  float scale;

  float operator()(RandomKey key) const {
    // Not a branch, which a CPU would often guess wrong.
    return scale * static_cast<float>(key.bits() >> 11U >= least_kept);
  }
};

struct Draw {
  static constexpr const char* kName = "shardwave_draw";

  Rows rows;
  const RandomKey* keys;
  void* drawn;
  Element element;
  bool is_normal;

  std::int64_t threads() const { return rows.threads(); }

  void operator()(std::int64_t thread) const {
    const Stripe stripe = rows.stripe_of(thread);
    const RandomKey row_key = keys[stripe.row];
    stripe.for_each([&](int /*i*/, std::int64_t column) {
      const RandomKey key = row_key.with(static_cast<std::uint64_t>(column));
      const float value = is_normal ? normal_value(key) : uniform_value(key);
      with_type(element, [&]<class Type>(Type) { store<Type>(drawn, stripe.place(column), value); });
    });
  }
};

/// It is its own gradient, so no mask is kept.
struct Dropout {
  static constexpr const char* kName = "shardwave_dropout";

  Rows rows;
  const RandomKey* keys;
  const void* x;
  void* y;
  Element element;
  DropoutFactor factor;

  std::int64_t threads() const { return rows.threads(); }

  void operator()(std::int64_t thread) const {
    const Stripe stripe = rows.stripe_of(thread);
    const RandomKey row_key = keys[stripe.row];
    with_type(element, [&]<class Type>(Type) {
      const Loaded<Type> values(x, stripe);
      // A mask in the tensor's own type would round the scale too.
      const DropoutFactor rounded{factor.least_kept, Type::of(factor.scale).get()};
      stripe.for_each([&](int i, std::int64_t column) {
        store<Type>(y, stripe.place(column),
                    values[i] * rounded(row_key.with(static_cast<std::uint64_t>(column))));
      });
    });
  }
};

}  // namespace shardwave::kernels
