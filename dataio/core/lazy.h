#pragma once

#include <tbb/task_arena.h>
#include <unistd.h>

#include <atomic>
#include <memory>
#include <mutex>

namespace shardwave {

/// A member of which each process has its own. A forked child gets a fresh one and never touches its
/// parent's, whose locks may be held. Thread-safe.
template <class State>
class PerProcess {
 public:
  PerProcess() = default;
  PerProcess(const PerProcess&) = delete;
  PerProcess& operator=(const PerProcess&) = delete;
  ~PerProcess() {
    if (const Owned* known = current_; known != nullptr && known->owner == ::getpid()) delete known;
  }

  State& get() const {
    Owned* known = current_;
    if (known != nullptr && known->owner == ::getpid()) return known->state;
    auto fresh = std::make_unique<Owned>();
    return current_.compare_exchange_strong(known, fresh.get()) ? fresh.release()->state : known->state;
  }

 private:
  struct Owned {
    pid_t owner = ::getpid();
    State state;
  };

  mutable std::atomic<Owned*> current_ = nullptr;
};

/// A value that is made when it is first wanted, by one thread while the others wait. After a fault, or in a
/// child that was forked meanwhile, the next call makes it anew. Thread-safe.
template <class Value>
class Lazy {
 public:
  Lazy() = default;
  Lazy(const Lazy&) = delete;
  Lazy& operator=(const Lazy&) = delete;
  ~Lazy() { delete value_.load(); }

  /// Null until it has been made.
  const Value* find() const { return value_; }

  template <class Make>
  const Value& get(const Make& make) const {
    if (const Value* known = find()) return *known;
    const std::scoped_lock lock(mutex_.get());
    // Isolation keeps this thread from picking up a TBB task that wants the lock.
    if (find() == nullptr) tbb::this_task_arena::isolate([&] { value_ = new Value(make()); });
    return *find();
  }

 private:
  PerProcess<std::mutex> mutex_;
  mutable std::atomic<const Value*> value_ = nullptr;
};

}  // namespace shardwave
