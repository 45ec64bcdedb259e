#pragma once

#include <atomic>
#include <cstdlib>

namespace shardwave::python {

/// Threads that are inside the libraries: those of jobs, and Python's own without the GIL.
inline std::atomic<int> threads_at_work = 0;

/// For when Python has finished. A daemon thread or an interrupted job may still be at work, and would crash
/// if exit() destroyed the libraries' static objects under it.
inline void skip_teardown_under_threads() {
  if (threads_at_work == 0) return;
  ::on_exit(
      [](int status, void*) {
        std::fflush(nullptr);
        std::_Exit(status);
      },
      nullptr);
}

}  // namespace shardwave::python
