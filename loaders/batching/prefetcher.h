#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "shardwave/loaders/batching/batch.h"
#include "shardwave/loaders/fetch/fetch_ahead.h"

namespace shardwave {

/// What a Prefetcher runs. Thread-safe, and a function of its arguments alone.
class BatchMaker {
 public:
  virtual ~BatchMaker() = default;

  /// The batch of that step, with its arrays not yet filled.
  virtual Batch start(std::int64_t step) const = 0;
  /// Fills one of the batch's `size` places.
  virtual void fill(Batch& batch, std::int64_t place) const = 0;
  /// Once all are filled.
  virtual void finish(Batch& /*batch*/) const {}
};

/// Makes the batches from one step on, ahead of their use, in a TBB arena and with a driver thread of its
/// own. Its destructor waits only for the places that are being filled.
class Prefetcher {
 public:
  struct Limits {
    int threads = 1;
    /// Batches that are ready or in the making at once.
    int batches = 1;
  };

  /// `maker` and `fetching` outlive this object. A batch is begun only once the latter, if any, has its
  /// bytes.
  Prefetcher(const BatchMaker& maker, std::int64_t first_step, Limits limits, FetchAhead* fetching = nullptr);

  /// Waits for the next batch. Throws the fault of its first place that has one, and then does so for ever.
  Batch take();
  /// True as soon as take() would not have to wait.
  bool wait(std::chrono::milliseconds patience);

 private:
  struct Task {
    std::shared_ptr<Batch> batch;
    /// Its places.
    std::int64_t first = 0;
    std::int64_t end = 0;
    std::exception_ptr fault;
  };

  void drive(const std::stop_token& stop) noexcept;
  void run_pipeline(const std::stop_token& stop);
  /// The same stages, where TBB cannot be used.
  void run_on_plain_threads(int threads, const std::stop_token& stop);
  std::optional<Task> next_task();
  /// With its fault as a value, to be thrown in order.
  Task filled(Task task, const std::stop_token& stop);
  void fill(const Task& task, const std::stop_token& stop);
  void finish(Task task, const std::stop_token& stop);
  bool has_room() const { return started_ - taken_ < limits_.batches; }

  const BatchMaker& maker_;
  Limits limits_;
  FetchAhead* fetching_;
  /// Used by the pipeline's first stage alone.
  Task upcoming_;
  /// So many that the pipeline's own work is slight beside theirs, going by the latest task.
  std::atomic<std::int64_t> places_per_task_ = 1;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Batch> ready_;
  /// The steps that come next.
  std::int64_t started_;
  std::int64_t taken_;
  std::exception_ptr fault_;

  std::jthread driver_;
};

}  // namespace shardwave
