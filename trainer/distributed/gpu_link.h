#pragma once

#include <chrono>

#include "shardwave/trainer/device/gpu.h"
#include "shardwave/trainer/device/watchdog.h"
#include "shardwave/trainer/launch/roll_call.h"

namespace shardwave {

/// NCCL between the ranks' GPUs, and the deadline on it. When that passes, the rank holds the roll call and
/// is abandoned (abandon.h).
class GpuLink {
 public:
  struct Options {
    Ranks ranks;
    bool is_on_one_machine = false;
    std::chrono::seconds timeout{};
  };

  /// `roll_call` outlives this.
  GpuLink(const c10::intrusive_ptr<c10d::Store>& store, const Options& options, RollCall& roll_call);
  GpuLink(const GpuLink&) = delete;
  GpuLink& operator=(const GpuLink&) = delete;
  /// Without close(), the job has failed and the GPU may hang. NCCL is then left as it is, and the process
  /// will exit without running CUDA's clean-up, which could wait for ever.
  ~GpuLink();

  const c10::intrusive_ptr<c10d::Backend>& backend() const { return backend_; }
  Watchdog& watchdog() { return watchdog_; }

  /// All ranks call it together, after their last collective.
  void close();

 private:
  Watchdog watchdog_;
  c10::intrusive_ptr<c10d::Backend> backend_;
};

}  // namespace shardwave
