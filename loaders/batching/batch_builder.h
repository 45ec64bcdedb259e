#pragma once

#include <mutex>
#include <vector>

#include "shardwave/loaders/batching/prefetcher.h"
#include "shardwave/loaders/fetch/buffer_pool.h"
#include "shardwave/loaders/plan/step_plan.h"

namespace shardwave {

/// Makes one rank's batches: for each slot it picks a row, crops, transforms and converts it, and takes
/// another if it is bad.
class BatchBuilder : public BatchMaker {
 public:
  /// All outlive this object.
  BatchBuilder(const StepPlanner& planner, const Storage& storage, Activities& activities);

  Batch start(std::int64_t step) const override;
  void fill(Batch& batch, std::int64_t place) const override;

 private:
  class Slot;

  const StepPlanner& planner_;
  const Storage& storage_;
  Activities& activities_;
  /// For each of the form's columns.
  std::vector<BufferPool> pools_;
  /// Guards the bad rows of the batches in the making.
  mutable std::mutex mutex_;
};

}  // namespace shardwave
