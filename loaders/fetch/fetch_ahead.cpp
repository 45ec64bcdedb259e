#include "shardwave/loaders/fetch/fetch_ahead.h"

#include <algorithm>
#include <utility>

namespace shardwave {

FetchAhead::FetchAhead(const Supply& supply, FetchPlanner planner, std::uint64_t job, std::int64_t first_step)
    : supply_(supply), planner_(std::move(planner)), job_(job), taken_(first_step), planned_(first_step) {
  try {
    for (int i = 0; i < supply.threads(); ++i) threads_.emplace_back([this] { work(stop_.get_token()); });
  } catch (...) {
    stop_.request_stop();  // Those that did start are joined next.
    throw;
  }
}

FetchAhead::~FetchAhead() { stop_.request_stop(); }

void FetchAhead::advance_to(std::int64_t step) {
  {
    const std::scoped_lock lock(mutex_);
    taken_ = step;
    planned_ = std::max(planned_, step);
    if (!supply_.is_worth_fetching() && held_until_.empty()) {
      progressed_.notify_all();
      return;
    }
  }
  has_work_.notify_one();
}

bool FetchAhead::has_fetched(std::int64_t step) const {
  // Where no tasks are made, a batch need not wait for a thread to find that out.
  return (step < planned_ || !supply_.is_worth_fetching()) &&
         (unfinished_.empty() || unfinished_.begin()->first > step);
}

bool FetchAhead::is_ready(std::int64_t step) const {
  const std::scoped_lock lock(mutex_);
  return has_fetched(step);
}

void FetchAhead::wait_until_ready(std::int64_t step, const std::stop_token& stop) const {
  std::unique_lock lock(mutex_);
  if (!has_fetched(step)) has_work_.notify_one();
  progressed_.wait(lock, stop, [&] { return has_fetched(step); });
}

void FetchAhead::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const auto can_work = [&] {
    return released_ < taken_ || !waiting_.empty() || planned_ < taken_ + planner_.steps_ahead();
  };
  while (has_work_.wait(lock, stop, can_work) && !stop.stop_requested()) {
    if (released_ < taken_) {
      release_taken(lock);
    } else if (waiting_.empty()) {
      plan_next_step();
    } else {
      const FetchTask task = std::move(waiting_.front());
      waiting_.pop_front();
      if (!waiting_.empty()) has_work_.notify_one();
      lock.unlock();
      std::shared_ptr<void> hold = supply_.fetch(task.announce, {job_, task.next_step}, stop);
      lock.lock();
      held_until_.emplace(task.last_step, std::move(hold));
      if (--unfinished_[task.due_step] > 0) continue;
      unfinished_.erase(task.due_step);
      progressed_.notify_all();
    }
  }
}

void FetchAhead::release_taken(std::unique_lock<std::mutex>& lock) {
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
    if (supply_.is_worth_fetching()) tasks = planner_(step);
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
