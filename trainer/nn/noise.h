#pragma once

#include <cstdint>
#include <string_view>

#include "shardwave/dataio/core/random.h"
#include "shardwave/trainer/nn/aten.h"

namespace shardwave {

/// The random draws for some slots of a batch. An item's values depend on its slot in the global batch, not
/// on the rank that holds it, and there is no generator whose state a checkpoint would have to keep.
class Noise {
 public:
  Noise(RandomKey key, std::int64_t first_slot, std::int64_t global_size = 0)
      : key_(key), first_slot_(first_slot), global_size_(global_size) {}

  std::int64_t first_slot() const { return first_slot_; }
  /// Of the global batch. 0 in sampling.
  std::int64_t global_size() const { return global_size_; }

  /// Other draws for the same slots, as for one layer or one step of a sampler.
  Noise with(std::uint64_t position) const { return {key_.with(position), first_slot_, global_size_}; }

  RandomKey item_key(std::string_view purpose, std::int64_t item) const {
    return key_.with(purpose).with(static_cast<std::uint64_t>(first_slot_ + item));
  }
  /// The same for all slots of the global batch.
  RandomKey shared_key(std::string_view purpose) const { return key_.with(purpose); }

  // These give the shape, type and device of `like`, whose first axis is the batch. An item's value number i
  // comes from item_key(purpose, item).with(i), so padding changes no draw if time is the second axis.
  at::Tensor normal(std::string_view purpose, const at::Tensor& like) const;
  /// In [0, 1).
  at::Tensor uniform(std::string_view purpose, const at::Tensor& like) const;
  /// `x` with each value zeroed with that probability, and the others scaled up.
  at::Tensor dropout(std::string_view purpose, const at::Tensor& x, double probability) const;

  /// int64 (items), on the CPU: the place of each item in a shuffle of the whole global batch. For choosing
  /// an exact share of it, or for stratified draws.
  at::Tensor places(std::string_view purpose, std::int64_t items) const;

 private:
  RandomKey key_;
  std::int64_t first_slot_;
  std::int64_t global_size_;
};

}  // namespace shardwave
