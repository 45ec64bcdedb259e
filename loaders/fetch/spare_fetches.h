#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "shardwave/loaders/fetch/supply.h"

namespace shardwave {

/// Fetches into the cache what only later epochs will read, while no coming batch needs the source.
class SpareFetches {
 public:
  /// `supply` outlives this object. `is_source_free` is asked before each few MiB, on threads of its own.
  SpareFetches(const Supply& supply, std::function<bool()> is_source_free);
  SpareFetches(const SpareFetches&) = delete;
  SpareFetches& operator=(const SpareFetches&) = delete;
  /// Waits only for the reads that are under way.
  ~SpareFetches();

  /// It is dropped if very many wait.
  void add(Supply::Announce announce, const CacheUse& use);

 private:
  struct Fetch {
    Supply::Announce announce;
    CacheUse use;
  };

  void work(const std::stop_token& stop);
  /// False once it is to stop.
  bool wait_for_source(const std::stop_token& stop);

  const Supply& supply_;
  std::function<bool()> is_source_free_;
  std::mutex mutex_;
  std::condition_variable_any has_work_;
  std::condition_variable_any pausing_;
  std::deque<Fetch> waiting_;
  std::stop_source stop_;
  std::vector<std::jthread> threads_;
};

}  // namespace shardwave
