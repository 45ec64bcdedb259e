#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "shardwave/loaders/batching/added_columns.h"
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
  void finish(Batch& batch) const override;

 private:
  void add_numbers(Batch& batch) const;
  /// Null if no transform can add any.
  AddedColumns* added_to(const Batch& batch) const;

  const StepPlanner& planner_;
  const Storage& storage_;
  Activities& activities_;
  /// For each of the form's columns.
  std::vector<BufferPool> pools_;
  MixedBufferPool pool_for_added_{std::size_t{1} << 29U};
  /// Guards the bad rows of the batches in the making, and `added_`.
  mutable std::mutex mutex_;
  /// By step.
  mutable std::map<std::int64_t, AddedColumns> added_;
};

}  // namespace shardwave
