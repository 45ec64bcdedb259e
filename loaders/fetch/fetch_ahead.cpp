#include "shardwave/loaders/fetch/fetch_ahead.h"

#include <algorithm>
#include <system_error>
#include <utility>
#include <vector>

#include "shardwave/dataio/core/waiting_work.h"

namespace shardwave {
namespace {

constexpr std::chrono::milliseconds kCalm(250);

}  // namespace

FetchAhead::FetchAhead(const Supply& supply, FetchPlanner planner, std::uint64_t job, std::int64_t first_step,
                       int most_threads)
    : supply_(supply),
      planner_(std::move(planner)),
      job_(job),
      first_step_(first_step),
      taken_(first_step),
      planned_(first_step),
      limit_(std::min(most_threads, most_reads_under_way())),
      spare_(supply, [this] { return is_source_free(); }) {
  const std::scoped_lock lock(mutex_);
  threads_.emplace_back([this] { work(); });
}

FetchAhead::~FetchAhead() {
  const std::scoped_lock lock(mutex_);
  is_stopping_ = true;
  has_work_.notify_all();
}

void FetchAhead::advance_to(std::int64_t step) {
  {
    const std::scoped_lock lock(mutex_);
    taken_ = step;
    slow_steps_ = supply_.is_worth_fetching_far() ? slow_steps_ + 1 : 0;
    planned_ = std::max(planned_, step);
    const bool is_resting = !supply_.is_worth_fetching();
    if (is_resting) progressed_.notify_all();
    // With nothing to let go of or to plan, several steps share the cost of waking a thread.
    constexpr std::int64_t kStepsBetweenWakes = 64;
    const bool is_far_ahead = 8 * (planned_ - step) > 7 * planner_.plan().steps_ahead;
    if (held_until_.empty() && (is_resting || is_far_ahead) && step - released_ < kStepsBetweenWakes) return;
  }
  has_work_.notify_one();
}

std::int64_t FetchAhead::first_unfetched() const {
  return unfinished_.empty() ? planned_ : std::min(planned_, unfinished_.begin()->first);
}

bool FetchAhead::has_fetched(std::int64_t step) {
  // Where no tasks are made, a batch need not wait for a thread to find that out.
  if (!supply_.is_worth_fetching()) planned_ = std::max(planned_, step + 1);
  if (step >= planned_) has_work_.notify_one();
  return step < first_unfetched();
}

bool FetchAhead::is_ready(std::int64_t step) {
  const std::scoped_lock lock(mutex_);
  return has_fetched(step);
}

void FetchAhead::wait_until_ready(std::int64_t step, const std::stop_token& stop) {
  Lock lock(mutex_);
  progressed_.wait(lock, stop, [&] { return has_fetched(step); });
}

bool FetchAhead::is_calm() const { return Clock::now() - last_shortage_.load() > kCalm; }

bool FetchAhead::is_source_free() const {
  // While one rank waits for the source, the others wait for that rank, and would seem to have time.
  if (supply_.cache()->had_shortage_within(kCalm)) return false;
  const std::scoped_lock lock(mutex_);
  const bool is_far_ahead = 4 * (first_unfetched() - taken_) >= 3 * planner_.plan().steps_ahead;
  return !is_stopping_ && is_calm() && (is_far_ahead || (unfinished_.empty() && !may_plan()));
}

bool FetchAhead::has_room_ahead() const {
  const FetchPlan& plan = planner_.plan();
  // Nothing competes with the first batch.
  if (planned_ > first_step_ && first_unfetched() == first_step_) return false;
  // The plan's steps go by mean sizes, which some stretches of the order exceed.
  const bool runs_far =
      taken_ > first_step_ && supply_.held_bytes() <= plan.memory_bytes && supply_.is_worth_fetching_far();
  // Fresh memory is dear, so only a source that stays slow gets all of it.
  const bool grows = supply_.cache() == nullptr && !plan.fetches_blocks;
  const std::int64_t far =
      grows ? std::min(plan.steps_ahead, plan.least_steps_ahead + (slow_steps_ / 4)) : plan.steps_ahead;
  return planned_ - taken_ < (runs_far ? far : plan.least_steps_ahead);
}

void FetchAhead::work() {
  Lock lock(mutex_);
  --idle_;
  while (!is_stopping_) {
    // Asked once, since other threads change the answer.
    const bool is_resting = !supply_.is_worth_fetching();
    if (released_ < taken_) {
      release_taken(lock);
    } else if (!waiting_.empty() && under_way_ < limit_.value()) {
      FetchTask task = std::move(waiting_.front());
      waiting_.pop_front();
      run(std::move(task), lock);
    } else if (waiting_.empty() && !is_resting && has_room_ahead()) {
      plan_next_step();
    } else {
      // A batch may be waiting for a step that is no longer worth planning.
      if (is_resting) progressed_.notify_all();
      ++idle_;
      has_work_.wait(lock);
      --idle_;
    }
  }
}

/// For a thread that is about to wait. Quick tasks call none, since one thread does them more cheaply.
void FetchAhead::call_helper() {
  if (is_stopping_ || (waiting_.empty() && !may_plan())) return;
  if (under_way_ >= limit_.value()) {
    limit_.note_reached();
  } else if (idle_ > 0) {
    has_work_.notify_one();
  } else {
    try {
      threads_.emplace_back([this] { work(); });
      ++idle_;
    } catch (const std::system_error&) {
      return;  // Those that there are do the work.
    }
  }
}

void FetchAhead::run(FetchTask task, Lock& lock) {
  ++under_way_;
  const bool is_slow_to_locate = supply_.is_slow_to_locate();
  if (is_slow_to_locate) call_helper();
  lock.unlock();
  const Clock::time_point start = Clock::now();
  const CacheUse use{job_, task.next_step, planner_.plan().keeps_share};
  const bool tiny_crops = planner_.plan().has_tiny_crops;
  const auto keeping = tiny_crops && !is_calm() ? Supply::Keeping::kIfCheap : Supply::Keeping::kIfRoom;
  bool has_missed = false;
  std::shared_ptr<void> hold = supply_.fetch(task.announce, use, keeping, tiny_crops, [&] {
    has_missed = true;
    const std::scoped_lock calling(mutex_);
    call_helper();
    return !is_stopping_;
  });
  const Clock::duration taken = Clock::now() - start;
  if (has_missed && task.announce_row) spare_.add(std::move(task.announce_row), use);
  lock.lock();
  --under_way_;
  if (has_missed && task.due_step <= taken_ && supply_.cache() != nullptr) supply_.cache()->note_shortage();
  if (has_missed || is_slow_to_locate) limit_.note_time(taken);
  if (hold) held_until_.emplace(task.last_step, std::move(hold));
  if (--unfinished_[task.due_step] > 0) return;
  unfinished_.erase(task.due_step);
  progressed_.notify_all();
}

void FetchAhead::release_taken(Lock& lock) {
  const std::int64_t step = released_ = taken_;
  std::vector<std::shared_ptr<void>> done;
  while (!held_until_.empty() && held_until_.begin()->first < step) {
    done.push_back(std::move(held_until_.extract(held_until_.begin()).mapped()));
  }
  lock.unlock();
  done.clear();
  if (const NodeCache* cache = supply_.cache()) cache->announce(job_, step);
  lock.lock();
}

void FetchAhead::plan_next_step() {
  const std::int64_t step = planned_++;
  std::vector<FetchTask> tasks;
  try {
    tasks = planner_(step);
  } catch (...) {
    tasks.clear();  // The batch meets the fault in its turn.
  }
  for (FetchTask& task : tasks) {
    ++unfinished_[task.due_step];
    waiting_.push_back(std::move(task));
  }
  progressed_.notify_all();
}

}  // namespace shardwave
