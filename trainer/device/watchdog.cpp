#include "shardwave/trainer/device/watchdog.h"

#include <c10/core/DeviceGuard.h>
#include <c10/core/Event.h>

#include <atomic>
#include <condition_variable>
#include <mutex>

namespace shardwave {
namespace {

constexpr std::chrono::milliseconds kTick(100);

/// Counts ticks and reads no clock, so that a job that was suspended does not wake up to find itself late.
class Standstill {
 public:
  std::chrono::milliseconds after_tick(std::uint64_t progress, bool is_expected) {
    length_ = is_expected && progress == progress_ ? length_ + kTick : std::chrono::milliseconds(0);
    progress_ = progress;
    return length_;
  }

 private:
  std::uint64_t progress_ = 0;
  std::chrono::milliseconds length_{};
};

}  // namespace

struct Watchdog::State {
  std::atomic<std::uint64_t> probes_passed = 0;
  std::atomic<std::uint64_t> collectives_begun = 0;
  std::atomic<int> collectives_open = 0;

  std::mutex mutex;
  std::condition_variable changed;
  bool is_closing = false;
  bool is_probing = true;

  /// False once the watch is over.
  bool tick() {
    std::unique_lock lock(mutex);
    return !changed.wait_for(lock, kTick, [this] { return is_closing; });
  }

  /// Puts one event after another behind the stream's work.
  void probe(c10::Stream stream) {
    const c10::DeviceGuard on_the_gpu(stream.device());
    c10::Event event(stream.device_type());
    while (tick()) {
      if (!event.query()) continue;
      ++probes_passed;
      event.record(stream);
    }
  }

  bool await_standstill(std::chrono::seconds timeout) {
    Standstill gpu;
    Standstill host;
    while (tick()) {
      if (gpu.after_tick(probes_passed, true) > timeout ||
          host.after_tick(collectives_begun, collectives_open > 0) > timeout)
        return true;
    }
    return false;
  }
};

Watchdog::Watchdog(std::chrono::seconds timeout, std::function<void()> bark)
    : state_(std::make_shared<State>()) {
  const c10::impl::VirtualGuardImpl gpus(c10::kCUDA);
  prober_ = std::thread([state = state_, stream = gpus.getStream(gpus.getDevice())] {
    try {
      state->probe(stream);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a broken GPU fails the next step too.
    }
    const std::scoped_lock lock(state->mutex);
    state->is_probing = false;
    state->changed.notify_all();
  });
  judge_ = std::thread([state = state_, timeout, bark = std::move(bark)] {
    if (state->await_standstill(timeout)) bark();
  });
}

Watchdog::~Watchdog() {
  constexpr std::chrono::seconds kPatience(2);
  std::unique_lock lock(state_->mutex);
  state_->is_closing = true;
  state_->changed.notify_all();
  if (state_->changed.wait_for(lock, kPatience, [this] { return !state_->is_probing; })) {
    prober_.join();
  } else {
    prober_.detach();
  }
  lock.unlock();
  judge_.join();
}

Watchdog::InCollective::InCollective(Watchdog* watchdog) : watchdog_(watchdog) {
  if (watchdog_ == nullptr) return;
  ++watchdog_->state_->collectives_begun;
  ++watchdog_->state_->collectives_open;
}

Watchdog::InCollective::~InCollective() {
  if (watchdog_ != nullptr) --watchdog_->state_->collectives_open;
}

}  // namespace shardwave
