#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>

#include "shardwave/dataio/core/waiting_work.h"

namespace shardwave {

/// Bounds the requests that a process has under way at one bucket or host. The bound falls when the server
/// asks for fewer, and creeps back while it does not. Requests begin in the order in which they came.
/// Thread-safe.
class Throttle {
 public:
  using Clock = std::chrono::steady_clock;

  /// Lasts as long as one request. Making it waits for the turn, and tells `note_wait` the seconds of a wait
  /// that the server has asked for.
  class Turn {
   public:
    explicit Turn(Throttle& throttle, const std::function<void(double)>& note_wait = {});
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

    /// The server has turned this request away as one too many. No request begins within `asked_wait`.
    void note_refusal(std::chrono::duration<double> asked_wait);

   private:
    Throttle& throttle_;
    Clock::time_point start_;
    bool was_refused_ = false;
  };

  explicit Throttle(int most = most_reads_under_way()) : most_(most), window_(most) {}

 private:
  void wake_next();

  double most_;
  mutable std::mutex mutex_;
  double window_;
  int under_way_ = 0;
  std::deque<std::condition_variable*> waiting_;
  Clock::time_point last_cut_;
  Clock::time_point closed_until_;
};

}  // namespace shardwave
