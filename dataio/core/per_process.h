#pragma once

#include <pthread.h>

#include <atomic>
#include <memory>

namespace shardwave {

/// One more in a forked child than in its parent. Unlike the process id, it takes no system call.
inline int fork_depth() {
  static std::atomic<int> depth = 0;
  [[maybe_unused]] static const int registered = ::pthread_atfork(nullptr, nullptr, [] { ++depth; });
  return depth;
}

/// A member of which each process has its own. A forked child gets a fresh one and never touches its
/// parent's, whose locks may be held. Thread-safe.
template <class State>
class PerProcess {
 public:
  PerProcess() = default;
  PerProcess(const PerProcess&) = delete;
  PerProcess& operator=(const PerProcess&) = delete;
  ~PerProcess() {
    if (const Owned* known = current_; known != nullptr && known->owner == fork_depth()) delete known;
  }

  State& get() const {
    Owned* known = current_;
    if (known != nullptr && known->owner == fork_depth()) return known->state;
    auto fresh = std::make_unique<Owned>();
    fresh->inherited = known;
    return current_.compare_exchange_strong(known, fresh.get()) ? fresh.release()->state : known->state;
  }

 private:
  struct Owned {
    int owner = fork_depth();
    /// Only so that leak checkers can reach it.
    const Owned* inherited = nullptr;
    State state;
  };

  mutable std::atomic<Owned*> current_ = nullptr;
};

/// The one `State` of this process. It is never destroyed, so that threads may run on at exit.
template <class State>
State& of_this_process() {
  static const auto& all = *new PerProcess<State>;
  return all.get();
}

}  // namespace shardwave
