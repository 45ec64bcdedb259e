#include "shardwave/loaders/fetch/spare_fetches.h"

#include <chrono>
#include <system_error>
#include <utility>

namespace shardwave {

SpareFetches::SpareFetches(const Supply& supply, std::function<bool()> is_source_free)
    : supply_(supply), is_source_free_(std::move(is_source_free)) {}

SpareFetches::~SpareFetches() { stop_.request_stop(); }

void SpareFetches::add(Supply::Announce announce, const CacheUse& use) {
  constexpr std::size_t kMostWaiting = 1U << 16U;
  // So few that they take little of a link from another rank that is short of it.
  constexpr std::size_t kThreads = 2;
  const std::scoped_lock lock(mutex_);
  if (waiting_.size() >= kMostWaiting) return;
  waiting_.push_back({std::move(announce), use});
  has_work_.notify_one();
  try {
    if (threads_.size() < kThreads) threads_.emplace_back([this] { work(stop_.get_token()); });
  } catch (const std::system_error&) {
    return;  // No batch depends on them.
  }
}

void SpareFetches::work(const std::stop_token& stop) {
  while (wait_for_source(stop)) {
    std::unique_lock lock(mutex_);
    if (!has_work_.wait(lock, stop, [&] { return !waiting_.empty(); })) return;
    Fetch fetch = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    bool is_cut_short = false;
    supply_.fetch(fetch.announce, fetch.use, Supply::Keeping::kOrNothing, /*tiny_crops=*/false, [&] {
      is_cut_short = stop.stop_requested() || !is_source_free_();
      return !is_cut_short;
    });
    lock.lock();
    if (is_cut_short) waiting_.push_front(std::move(fetch));
  }
}

bool SpareFetches::wait_for_source(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    if (is_source_free_()) return true;
    std::unique_lock lock(mutex_);
    pausing_.wait_for(lock, stop, std::chrono::milliseconds(20), [] { return false; });
  }
  return false;
}

}  // namespace shardwave
