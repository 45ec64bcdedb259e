#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "shardwave/loaders/fetch/fetch_planner.h"

namespace shardwave {

/// Fetches what the coming steps will read, in their order and on threads of its own, so that a slow source
/// blocks no thread that could decode.
class FetchAhead {
 public:
  /// `supply` outlives this object. `job` is the same on all ranks, and tells the cache who wants the bytes.
  FetchAhead(const Supply& supply, FetchPlanner planner, std::uint64_t job, std::int64_t first_step);
  FetchAhead(const FetchAhead&) = delete;
  FetchAhead& operator=(const FetchAhead&) = delete;
  /// Waits only for the reads that are under way.
  ~FetchAhead();

  /// The batches before `step` have been taken.
  void advance_to(std::int64_t step);

  /// True also if fetching failed: the read then meets the fault in its turn.
  bool is_ready(std::int64_t step) const;
  void wait_until_ready(std::int64_t step, const std::stop_token& stop) const;

 private:
  void work(const std::stop_token& stop);
  void release_taken(std::unique_lock<std::mutex>& lock);
  void plan_next_step();
  bool has_fetched(std::int64_t step) const;

  const Supply& supply_;
  FetchPlanner planner_;
  std::uint64_t job_;

  mutable std::mutex mutex_;
  mutable std::condition_variable_any has_work_;
  mutable std::condition_variable_any progressed_;
  /// The steps that come next.
  std::int64_t taken_;
  std::int64_t released_ = -1;
  std::int64_t planned_;
  std::deque<FetchTask> waiting_;
  /// Tasks that are not done, by the step at which they are due.
  std::map<std::int64_t, int> unfinished_;
  std::multimap<std::int64_t, std::shared_ptr<void>> held_until_;

  std::stop_source stop_;
  std::vector<std::jthread> threads_;
};

}  // namespace shardwave
