#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <utility>

namespace shardwave {

/// Keeps the values used most recently. Thread-safe; a dropped value lives on while somebody holds it.
template <class Value>
class Recent {
 public:
  explicit Recent(std::size_t capacity) : capacity_(capacity) {}

  /// `make` runs outside the lock, so two threads that miss together both call it. Both get the first result.
  template <class Make>
  std::shared_ptr<Value> get(std::uint64_t key, const Make& make) {
    {
      const std::scoped_lock lock(mutex_);
      if (const auto found = by_key_.find(key); found != by_key_.end()) {
        by_age_.splice(by_age_.begin(), by_age_, found->second);
        return found->second->second;
      }
    }
    std::shared_ptr<Value> value = make();
    std::shared_ptr<Value> dropped;  // Destroyed after the lock is released.
    const std::scoped_lock lock(mutex_);
    if (const auto first = by_key_.find(key); first != by_key_.end()) return first->second->second;
    by_key_[key] = by_age_.emplace(by_age_.begin(), key, value);
    if (by_age_.size() > capacity_) {
      dropped = std::move(by_age_.back().second);
      by_key_.erase(by_age_.back().first);
      by_age_.pop_back();
    }
    return value;
  }

  void forget(std::uint64_t key) {
    const std::scoped_lock lock(mutex_);
    if (const auto found = by_key_.extract(key)) by_age_.erase(found.mapped());
  }

 private:
  using Entries = std::list<std::pair<std::uint64_t, std::shared_ptr<Value>>>;

  std::size_t capacity_;
  std::mutex mutex_;
  Entries by_age_;
  std::unordered_map<std::uint64_t, typename Entries::iterator> by_key_;
};

}  // namespace shardwave
