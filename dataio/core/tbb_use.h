#pragma once

#include <tbb/task_arena.h>
#include <unistd.h>

#include <atomic>

namespace shardwave {

/// False in the forked child of a process that has used TBB. Its workers are gone there, and one of them may
/// have held a lock of the scheduler.
inline bool may_use_tbb() {
  static std::atomic<pid_t> first_user = 0;
  pid_t known = 0;
  return first_user.compare_exchange_strong(known, ::getpid()) || known == ::getpid();
}

/// While `work` waits for its own TBB tasks, this thread picks up no others, which may want a lock that it
/// holds.
template <class Work>
void run_isolated(const Work& work) {
  if (may_use_tbb()) {
    tbb::this_task_arena::isolate(work);
  } else {
    work();
  }
}

}  // namespace shardwave
