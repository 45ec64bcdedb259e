#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

namespace shardwave {

/// Hands items in order to `take` on a thread of its own, so that their makers need not wait while it does.
/// One thread at a time passes them.
template <class Item>
class Relay {
 public:
  /// pass() waits while two or more items are not yet taken, and weigh `most_weight` or more.
  Relay(std::uint64_t most_weight, std::function<void(const Item&)> take)
      : most_weight_(most_weight), take_(std::move(take)), thread_([this] { work(); }) {}
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;
  /// What was passed is still taken.
  ~Relay() { close(); }

  /// Throws what `take` threw, after which it gets no more.
  void pass(Item item, std::uint64_t weight) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return fault_ || waiting_.size() < 2 || weight_ < most_weight_; });
    if (fault_) std::rethrow_exception(fault_);
    waiting_.emplace_back(std::move(item), weight);
    weight_ += weight;
    changed_.notify_all();
  }

  /// Waits until all are taken. Throws what `take` threw.
  void finish() {
    close();
    if (fault_) std::rethrow_exception(fault_);
  }

 private:
  void close() {
    if (const std::scoped_lock lock(mutex_); std::exchange(is_closed_, true)) return;
    changed_.notify_all();
    thread_.join();
  }

  void work() {
    std::unique_lock lock(mutex_);
    while (!fault_) {
      changed_.wait(lock, [&] { return is_closed_ || !waiting_.empty(); });
      if (waiting_.empty()) return;
      const auto& [item, weight] = waiting_.front();
      lock.unlock();
      const std::exception_ptr fault = try_to_take(item);
      lock.lock();
      fault_ = fault;
      weight_ -= weight;
      waiting_.pop_front();
      changed_.notify_all();
    }
  }

  std::exception_ptr try_to_take(const Item& item) const {
    try {
      take_(item);
      return nullptr;
    } catch (...) {
      return std::current_exception();
    }
  }

  std::uint64_t most_weight_;
  std::function<void(const Item&)> take_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::pair<Item, std::uint64_t>> waiting_;
  std::uint64_t weight_ = 0;
  bool is_closed_ = false;
  std::exception_ptr fault_;
  std::thread thread_;
};

}  // namespace shardwave
