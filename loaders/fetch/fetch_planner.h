#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "shardwave/loaders/fetch/demand.h"
#include "shardwave/loaders/fetch/supply.h"

namespace shardwave {

struct FetchTask {
  Supply::Announce announce;
  /// All of the row that the bytes are from, if that is to be fetched in time.
  Supply::Announce announce_row;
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
  FetchPlanner(const StepPlanner& steps, const FetchPlan& plan) : steps_(steps), plan_(plan) {}

  /// Called for each step in turn.
  std::vector<FetchTask> operator()(std::int64_t number);
  const FetchPlan& plan() const { return plan_; }

 private:
  FetchTask for_crop(const Sampler::Step& step, std::uint64_t slot) const;
  void add_blocks(std::vector<FetchTask>& tasks, const Sampler::Step& step, std::uint64_t slot,
                  std::int64_t due_step);

  const StepPlanner& steps_;
  FetchPlan plan_;
  bool has_begun_ = false;
  /// By stream and lane: the last turn and the first position of each block that has been fetched.
  std::map<std::pair<const Stream*, std::uint64_t>, std::set<std::pair<std::uint64_t, std::uint64_t>>>
      fetched_;
};

}  // namespace shardwave
