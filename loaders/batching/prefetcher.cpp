#include "shardwave/loaders/batching/prefetcher.h"

#include <tbb/info.h>
#include <tbb/parallel_pipeline.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "shardwave/dataio/core/tbb_use.h"
#include "shardwave/dataio/core/threads.h"

namespace shardwave {

Prefetcher::Prefetcher(const BatchMaker& maker, std::int64_t first_step, Limits limits, FetchAhead* fetching)
    : maker_(maker),
      limits_(limits),
      fetching_(fetching),
      started_(first_step),
      taken_(first_step),
      driver_([this](const std::stop_token& stop) { drive(stop); }) {}

bool Prefetcher::wait(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  if (ready_.empty() && fetching_ != nullptr) fetching_->note_shortage();
  return changed_.wait_for(lock, patience, [&] { return !ready_.empty() || fault_; });
}

Batch Prefetcher::take() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return !ready_.empty() || fault_; });
  if (ready_.empty()) std::rethrow_exception(fault_);
  Batch batch = std::move(ready_.front());
  ready_.pop_front();
  ++taken_;
  lock.unlock();
  changed_.notify_all();
  if (fetching_ != nullptr) fetching_->advance_to(batch.step + 1);
  return batch;
}

void Prefetcher::drive(const std::stop_token& stop) noexcept {
  try {
    // TBB would give no more in any case, and would say so on stderr.
    const int threads = std::min(limits_.threads, tbb::info::default_concurrency());
    std::optional<tbb::task_arena> arena;
    if (may_use_tbb()) {
      require_tbb_workers(threads - 1);
      arena.emplace(threads);
    }
    // A TBB task must not wait, so the pipeline ends whenever it is far enough ahead, and this thread waits.
    while (true) {
      if (fetching_ != nullptr) fetching_->wait_until_ready(started_, stop);
      if (arena) {
        arena->execute([&] { run_pipeline(stop); });
      } else {
        run_on_plain_threads(threads, stop);
      }
      std::unique_lock lock(mutex_);
      changed_.wait(lock, stop, [&] { return fault_ || has_room(); });
      if (stop.stop_requested() || fault_) return;
    }
  } catch (...) {
    const std::scoped_lock lock(mutex_);
    if (!fault_) fault_ = std::current_exception();
    changed_.notify_all();
  }
}

void Prefetcher::run_pipeline(const std::stop_token& stop) {
  const auto plan = [&](tbb::flow_control& flow) {
    std::optional<Task> task = stop.stop_requested() ? std::nullopt : next_task();
    if (!task) flow.stop();
    return std::move(task).value_or(Task{});
  };
  const auto work = [&](Task task) { return filled(std::move(task), stop); };
  constexpr std::size_t kTasksPerThread = 16;
  tbb::parallel_pipeline(kTasksPerThread * static_cast<std::size_t>(limits_.threads),
                         tbb::make_filter<void, Task>(tbb::filter_mode::serial_in_order, plan) &
                             tbb::make_filter<Task, Task>(tbb::filter_mode::parallel, work) &
                             tbb::make_filter<Task, void>(tbb::filter_mode::serial_in_order,
                                                          [&](const Task& task) { finish(task, stop); }));
}

void Prefetcher::run_on_plain_threads(int threads, const std::stop_token& stop) {
  std::mutex planning;
  std::uint64_t planned = 0;
  bool has_ended = false;
  std::mutex finishing;
  std::map<std::uint64_t, Task> waiting;
  std::uint64_t finished = 0;
  const auto serve = [&] {
    while (true) {
      std::unique_lock plan(planning);
      std::optional<Task> task = has_ended || stop.stop_requested() ? std::nullopt : next_task();
      has_ended = !task;
      if (!task) return;
      const std::uint64_t number = planned++;
      plan.unlock();
      Task done = filled(std::move(*task), stop);
      const std::scoped_lock lock(finishing);
      waiting.emplace(number, std::move(done));
      for (; waiting.contains(finished); ++finished)
        finish(std::move(waiting.extract(finished).mapped()), stop);
    }
  };
  std::vector<std::jthread> others;
  try {
    while (std::ssize(others) + 1 < threads) others.emplace_back(serve);
  } catch (const std::system_error& error) {
    throw_no_thread(error);
  }
  serve();
}

Prefetcher::Task Prefetcher::filled(Task task, const std::stop_token& stop) {
  try {
    fill(task, stop);
  } catch (...) {
    task.fault = std::current_exception();
  }
  return task;
}

std::optional<Prefetcher::Task> Prefetcher::next_task() {
  std::unique_lock lock(mutex_);
  if (fault_ || upcoming_.fault || (!upcoming_.batch && !has_room())) return std::nullopt;
  if (!upcoming_.batch) {
    if (fetching_ != nullptr && !fetching_->is_ready(started_)) return std::nullopt;
    const std::int64_t step = started_++;
    lock.unlock();
    try {
      upcoming_.batch = std::make_shared<Batch>(maker_.start(step));
    } catch (...) {  // The batches before it are still due.
      upcoming_.fault = std::current_exception();
      return upcoming_;
    }
  }
  const std::int64_t size = upcoming_.batch->size;
  const std::int64_t places =
      std::min(places_per_task_.load(), std::max<std::int64_t>(1, size / limits_.threads));
  upcoming_.first = upcoming_.end;
  upcoming_.end = std::min(size, upcoming_.end + places);
  return upcoming_.end == size ? std::exchange(upcoming_, {}) : upcoming_;
}

void Prefetcher::fill(const Task& task, const std::stop_token& stop) {
  using Clock = std::chrono::steady_clock;
  constexpr Clock::duration kTaskTime = std::chrono::microseconds(200);
  const Clock::time_point start = Clock::now();
  for (std::int64_t place = task.first; place < task.end && !stop.stop_requested(); ++place)
    maker_.fill(*task.batch, place);
  const std::int64_t places = task.end - task.first;
  const std::int64_t fitting = places * kTaskTime / (Clock::now() - start + Clock::duration(1));
  // Slowly up, since one quick row says little of the next.
  places_per_task_ = std::clamp<std::int64_t>(fitting, 1, std::max(2 * places, places_per_task_.load()));
}

void Prefetcher::finish(Task task, const std::stop_token& stop) {
  if (!task.fault && task.end < task.batch->size) return;
  try {
    // Only this stage sets the fault while the pipeline runs. A stop leaves places unfilled.
    if (!task.fault && !fault_ && !stop.stop_requested()) maker_.finish(*task.batch);
  } catch (...) {
    task.fault = std::current_exception();
  }
  {
    const std::scoped_lock lock(mutex_);
    if (!fault_) fault_ = task.fault;
    if (!fault_) ready_.push_back(std::move(*task.batch));
  }
  changed_.notify_all();
}

}  // namespace shardwave
