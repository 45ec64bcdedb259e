#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "shardwave/loaders/fetch/supply.h"
#include "shardwave/loaders/plan/step_plan.h"

namespace shardwave {

struct CachePlan {
  /// Otherwise only the bytes of each crop are fetched.
  bool fetches_blocks = false;
  bool keeps_share = false;
  std::int64_t steps_ahead = 0;
};

/// What the ranks of one node ask of its cache, from the mean sizes of what is stored.
class CacheDemand {
 public:
  CacheDemand(const LoaderSettings& settings, const BatchForm& form, const Sampler& sampler);

  /// The capacity with which the node's share is fetched only once.
  std::uint64_t share_bytes() const;
  /// The least capacity that holds the batches in the making.
  std::uint64_t working_bytes() const;

  /// Those two as limits.
  CacheSizes sizes() const;

  CachePlan plan_for(std::uint64_t capacity_bytes) const;

 private:
  /// Sizes but the first two count the pages that are taken.
  struct Source {
    double row_bytes = 0;
    double crop_bytes = 0;
    double paged_crop_bytes = 0;
    double block_bytes = 0;
    double share_bytes = 0;
    OrderChoices::Blocking blocking;
  };

  Source demand_of(std::size_t index, const LoaderSettings& settings, const BatchForm& form,
                   const Sampler& sampler) const;

  std::vector<Source> sources_;
  /// Of the bucket that has the most.
  double node_slots_;
  double crops_per_row_;
  std::int64_t steps_in_making_;
  /// The most that a slot has.
  std::size_t partners_;
  /// Whether any slot may read any row.
  bool reads_anywhere_;
  /// Whether the rows of a block are drawn close together.
  bool has_blocks_;
};

struct FetchTask {
  Supply::Announce announce;
  /// The batch of this step waits for them.
  std::int64_t due_step = 0;
  /// They stay at hand until the batch of this step has been taken.
  std::int64_t last_step = 0;
  /// When they are wanted again after that.
  std::int64_t next_step = 0;
};

/// Turns one rank's part of the order into fetches.
class FetchPlanner {
 public:
  /// `steps` outlives this object and its tasks.
  FetchPlanner(const StepPlanner& steps, const CachePlan& plan) : steps_(steps), plan_(plan) {}

  /// Called for each step in turn.
  std::vector<FetchTask> operator()(std::int64_t number);
  std::int64_t steps_ahead() const { return plan_.steps_ahead; }

 private:
  FetchTask for_crop(const Sampler::Step& step, std::uint64_t slot) const;
  void add_blocks(std::vector<FetchTask>& tasks, const Sampler::Step& step, std::uint64_t slot,
                  std::int64_t due_step);

  const StepPlanner& steps_;
  CachePlan plan_;
  bool has_begun_ = false;
  /// By stream and lane: the last turn and the first position of each block that has been fetched.
  std::map<std::pair<const Stream*, std::uint64_t>, std::set<std::pair<std::uint64_t, std::uint64_t>>>
      fetched_;
};

}  // namespace shardwave
