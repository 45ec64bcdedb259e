#pragma once

#include <cstdint>

#include "shardwave/loaders/pipeline/batch.h"

namespace shardwave {

/// What a Prefetcher runs. Thread-safe, and a function of its arguments alone.
class BatchMaker {
 public:
  virtual ~BatchMaker() = default;

  /// The batch of that step, with its arrays not yet filled.
  virtual Batch start(std::int64_t step) const = 0;
  /// Fills one of the batch's `size` places.
  virtual void fill(const Batch& batch, std::int64_t place) const = 0;
  /// Called once all its places are filled.
  virtual void finish(Batch& /*batch*/) const {}
};

}  // namespace shardwave
