#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "shardwave/loaders/cache_plan.h"
#include "shardwave/loaders/pipeline/crops.h"
#include "shardwave/loaders/pipeline/fetch_ahead.h"

namespace shardwave {

/// Turns one rank's part of the order into fetches: a FetchAhead::Planner.
class FetchPlanner {
 public:
  /// `crops` outlives this object and its tasks.
  FetchPlanner(const Crops& crops, const CachePlan& plan) : crops_(&crops), plan_(plan) {}

  std::vector<FetchTask> operator()(std::int64_t step);

 private:
  FetchTask for_crop(std::int64_t step, std::uint64_t slot) const;
  FetchTask for_rows(const Order::Stay& stay, std::int64_t due_step) const;

  const Crops* crops_;
  CachePlan plan_;
  bool has_begun_ = false;
  /// The last step and the first row of each block that is held.
  std::set<std::pair<std::uint64_t, std::uint64_t>> held_;
};

}  // namespace shardwave
