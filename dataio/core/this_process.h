#pragma once

#include <unistd.h>

#include <atomic>
#include <memory>

namespace shardwave {

/// The one `State` of this process. A forked child gets a fresh one and never touches its parent's, whose
/// locks may be held and whose connections are still the parent's. None is destroyed, so threads may run on
/// at exit.
template <class State>
State& of_this_process() {
  struct Owned {
    pid_t owner = 0;
    /// Only so that leak checkers can reach it.
    Owned* inherited = nullptr;
    State state;
  };
  static std::atomic<Owned*> current = nullptr;
  Owned* known = current;
  if (known != nullptr && known->owner == ::getpid()) return known->state;
  auto fresh = std::make_unique<Owned>();
  fresh->owner = ::getpid();
  fresh->inherited = known;
  return current.compare_exchange_strong(known, fresh.get()) ? fresh.release()->state : known->state;
}

}  // namespace shardwave
