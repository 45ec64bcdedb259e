#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "shardwave/dataio/core/per_process.h"
#include "shardwave/dataio/core/tbb_use.h"

namespace shardwave {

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
    if (find() == nullptr) run_isolated([&] { value_ = new Value(make()); });
    return *find();
  }

 private:
  PerProcess<std::mutex> mutex_;
  mutable std::atomic<const Value*> value_ = nullptr;
};

}  // namespace shardwave
