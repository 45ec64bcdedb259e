#pragma once

#include "shardwave/trainer/config/train_config.h"
#include "shardwave/trainer/nn/aten.h"

namespace shardwave {

/// While it lives, matrix products and convolutions on this thread run in `type`, as under torch.autocast.
/// float32 turns that off, for spectra and losses, whose inputs may still need converting.
class Autocast {
 public:
  explicit Autocast(at::ScalarType type);
  Autocast(const Autocast&) = delete;
  Autocast& operator=(const Autocast&) = delete;
  ~Autocast();

  static at::ScalarType current();

 private:
  at::ScalarType before_;
};

inline at::ScalarType scalar_type_of(Precision precision) {
  if (precision == Precision::kFloat32) return at::kFloat;
  return precision == Precision::kBFloat16 ? at::kBFloat16 : at::kHalf;
}

/// `x` in float32, unless it is in float64.
inline at::Tensor widened(const at::Tensor& x) {
  return x.scalar_type() == at::kDouble ? x : x.to(at::kFloat);
}

}  // namespace shardwave
