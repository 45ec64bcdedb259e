#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <thread>

namespace shardwave {

/// Notices that this rank's GPU is stuck, as it is in a collective that another rank never joins. The host
/// may then block in any call of CUDA, even one that only queues work, so no wait can keep the deadline.
class Watchdog {
 public:
  /// Calls `bark` once, on a thread of its own, if the work on the current stream stands still for `timeout`.
  Watchdog(std::chrono::seconds timeout, std::function<void()> bark);
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  /// Waits for a `bark` that has begun.
  ~Watchdog();

  /// Keeps the deadline for the host too, while it lives. NCCL connects to peers when it first needs them.
  class InCollective {
   public:
    /// Does nothing without a watchdog.
    explicit InCollective(Watchdog* watchdog);
    InCollective(const InCollective&) = delete;
    InCollective& operator=(const InCollective&) = delete;
    ~InCollective();

   private:
    Watchdog* watchdog_;
  };

 private:
  struct State;
  /// Shared with the prober, which is left behind if CUDA holds it.
  std::shared_ptr<State> state_;
  std::thread prober_;
  std::thread judge_;
};

}  // namespace shardwave
