#pragma once

#include <chrono>
#include <functional>
#include <future>
#include <thread>
#include <utility>

namespace shardwave {

/// Runs `work`, which owns all that it uses and throws nothing, but waits no longer than `patience` for it.
/// Returns whether it is done. A read from a server that has gone cannot be interrupted, only left behind.
inline bool finish_or_abandon(std::function<void()> work, std::chrono::milliseconds patience) {
  std::packaged_task<void()> task(std::move(work));
  const std::future<void> done = task.get_future();
  std::thread thread(std::move(task));
  const bool is_done = done.wait_for(patience) == std::future_status::ready;
  if (is_done) {
    thread.join();
  } else {
    thread.detach();
  }
  return is_done;
}

}  // namespace shardwave
