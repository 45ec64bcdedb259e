#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <list>
#include <map>
#include <mutex>
#include <thread>

#include "shardwave/loaders/fetch/fetch_planner.h"
#include "shardwave/loaders/fetch/read_limit.h"
#include "shardwave/loaders/fetch/spare_fetches.h"

namespace shardwave {

/// Fetches what the coming steps will read, in their order and on threads of its own, so that a slow source
/// blocks no thread that could decode. It begins with one, and adds others as fetches have to wait.
class FetchAhead {
 public:
  /// `supply` outlives this object. `job` is the same on all ranks, and tells the cache who wants the bytes.
  FetchAhead(const Supply& supply, FetchPlanner planner, std::uint64_t job, std::int64_t first_step,
             int most_threads);
  FetchAhead(const FetchAhead&) = delete;
  FetchAhead& operator=(const FetchAhead&) = delete;
  /// Waits only for the reads that are under way.
  ~FetchAhead();

  /// The batches before `step` have been taken.
  void advance_to(std::int64_t step);
  /// A batch is wanted that is not ready, so there is nothing to spare for later epochs.
  void note_shortage() { last_shortage_ = Clock::now(); }

  /// True also if fetching failed: the read then meets the fault in its turn.
  bool is_ready(std::int64_t step);
  void wait_until_ready(std::int64_t step, const std::stop_token& stop);

 private:
  using Clock = std::chrono::steady_clock;
  using Lock = std::unique_lock<std::mutex>;

  void work();
  void run(FetchTask task, Lock& lock);
  void call_helper();
  void release_taken(Lock& lock);
  void plan_next_step();
  bool has_room_ahead() const;
  bool may_plan() const { return has_room_ahead() && supply_.is_worth_fetching(); }
  bool has_fetched(std::int64_t step);
  std::int64_t first_unfetched() const;
  /// Whether no batch has been waited for of late.
  bool is_calm() const;
  bool is_source_free() const;

  const Supply& supply_;
  FetchPlanner planner_;
  std::uint64_t job_;
  std::int64_t first_step_;
  std::atomic<Clock::time_point> last_shortage_ = Clock::now();

  mutable std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable_any progressed_;
  /// The steps that come next.
  std::int64_t taken_;
  std::int64_t released_ = -1;
  std::int64_t planned_;
  /// The latest steps in a row that were taken while the source was slow.
  std::int64_t slow_steps_ = 0;
  std::deque<FetchTask> waiting_;
  /// Tasks that are not done, by the step at which they are due.
  std::map<std::int64_t, int> unfinished_;
  std::multimap<std::int64_t, std::shared_ptr<void>> held_until_;

  ReadLimit limit_;
  int under_way_ = 0;
  /// Threads that wait for work, or have only just been started.
  int idle_ = 1;
  bool is_stopping_ = false;
  SpareFetches spare_;
  std::list<std::jthread> threads_;
};

}  // namespace shardwave
