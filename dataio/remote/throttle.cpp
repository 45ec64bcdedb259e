#include "shardwave/dataio/remote/throttle.h"

#include <algorithm>

namespace shardwave {

Throttle::Turn::Turn(Throttle& throttle, const std::function<void(double)>& note_wait) : throttle_(throttle) {
  std::condition_variable woken;
  std::unique_lock lock(throttle.mutex_);
  throttle.waiting_.push_back(&woken);
  while (true) {
    woken.wait(lock, [&] {
      return throttle.waiting_.front() == &woken && throttle.under_way_ + 1 <= throttle.window_;
    });
    start_ = Clock::now();
    const Clock::time_point opening = throttle.closed_until_;
    if (start_ >= opening) break;
    if (note_wait) note_wait(std::chrono::duration<double>(opening - start_).count());
    woken.wait_until(lock, opening);
  }
  throttle.waiting_.pop_front();
  ++throttle.under_way_;
  throttle.wake_next();
}

Throttle::Turn::~Turn() {
  const std::scoped_lock lock(throttle_.mutex_);
  --throttle_.under_way_;
  if (!was_refused_)
    throttle_.window_ = std::min(throttle_.most_, throttle_.window_ + (1 / throttle_.window_));
  throttle_.wake_next();
}

void Throttle::Turn::note_refusal(std::chrono::duration<double> asked_wait) {
  was_refused_ = true;
  const std::scoped_lock lock(throttle_.mutex_);
  const Clock::time_point now = Clock::now();
  throttle_.closed_until_ =
      std::max(throttle_.closed_until_, now + std::chrono::ceil<Clock::duration>(asked_wait));
  // A request that began before the last cut says nothing of the window since.
  if (start_ < throttle_.last_cut_) return;
  throttle_.last_cut_ = now;
  throttle_.window_ = std::max(1.0, std::min<double>(throttle_.window_, throttle_.under_way_) / 2);
}

void Throttle::wake_next() {
  if (!waiting_.empty()) waiting_.front()->notify_one();
}

}  // namespace shardwave
