#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "shardwave/dataio/core/per_process.h"

namespace shardwave {

/// Keeps the values used most recently. Thread-safe; a dropped value lives on while somebody holds it.
/// A forked child begins with none.
template <class Value>
class Recent {
 public:
  explicit Recent(std::size_t capacity) : capacity_(capacity) {}

  /// `make` runs outside the lock, so two threads that miss together both call it. Both get the first result.
  template <class Make>
  std::shared_ptr<Value> get(std::uint64_t key, const Make& make) {
    State& own = state_.get();
    {
      const std::scoped_lock lock(own.mutex);
      if (const auto found = own.by_key.find(key); found != own.by_key.end()) {
        own.by_age.splice(own.by_age.begin(), own.by_age, found->second);
        return found->second->second;
      }
    }
    std::shared_ptr<Value> value = make();
    std::shared_ptr<Value> dropped;  // Destroyed after the lock is released.
    const std::scoped_lock lock(own.mutex);
    if (const auto first = own.by_key.find(key); first != own.by_key.end()) return first->second->second;
    own.by_key[key] = own.by_age.emplace(own.by_age.begin(), key, value);
    if (own.by_age.size() > capacity_) {
      dropped = std::move(own.by_age.back().second);
      own.by_key.erase(own.by_age.back().first);
      own.by_age.pop_back();
    }
    return value;
  }

  void forget(std::uint64_t key) {
    State& own = state_.get();
    const std::scoped_lock lock(own.mutex);
    if (const auto found = own.by_key.extract(key)) own.by_age.erase(found.mapped());
  }

 private:
  using Entries = std::list<std::pair<std::uint64_t, std::shared_ptr<Value>>>;

  struct State {
    std::mutex mutex;
    Entries by_age;
    std::unordered_map<std::uint64_t, typename Entries::iterator> by_key;
  };

  std::size_t capacity_;
  PerProcess<State> state_;
};

}  // namespace shardwave
