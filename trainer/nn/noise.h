#pragma once

#include <cstdint>
#include <string_view>

#include "shardwave/dataio/core/random.h"
#include "shardwave/trainer/nn/aten.h"

namespace shardwave {

/// The random draws for one rank's share of a batch. An item's values depend on its slot in the global batch,
/// not on the rank that holds it, and there is no generator whose state a checkpoint would have to keep.
class Noise {
 public:
  Noise(RandomKey key, std::int64_t first_slot) : key_(key), first_slot_(first_slot) {}

  /// Standard normal values in the shape of `like`, whose first axis is the batch.
  at::Tensor normal(std::string_view purpose, const at::Tensor& like) const;

 private:
  RandomKey key_;
  std::int64_t first_slot_;
};

}  // namespace shardwave
