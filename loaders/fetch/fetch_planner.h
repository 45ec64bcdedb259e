#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "shardwave/loaders/batching/batch_builder.h"
#include "shardwave/loaders/fetch/cache_plan.h"
#include "shardwave/loaders/fetch/fetch_ahead.h"

namespace shardwave {

/// Turns one rank's part of the order into fetches: a FetchAhead::Planner.
class FetchPlanner {
 public:
  /// The first three outlive this object and its tasks.
  FetchPlanner(const LoaderSettings& settings, const Sampler& sampler, const BatchBuilder& builder,
               const CachePlan& plan)
      : settings_(&settings), sampler_(&sampler), builder_(&builder), plan_(plan) {}

  std::vector<FetchTask> operator()(std::int64_t number);

 private:
  FetchTask for_crop(const Sampler::Step& step, std::uint64_t slot) const;
  void add_blocks(std::vector<FetchTask>& tasks, const Sampler::Step& step, std::uint64_t slot,
                  std::int64_t due_step);

  const LoaderSettings* settings_;
  const Sampler* sampler_;
  const BatchBuilder* builder_;
  CachePlan plan_;
  bool has_begun_ = false;
  /// By stream and lane: the last turn and the first position of each block that has been fetched.
  std::map<std::pair<const Stream*, std::uint64_t>, std::set<std::pair<std::uint64_t, std::uint64_t>>>
      fetched_;
};

}  // namespace shardwave
