#pragma once

#include <tbb/task_arena.h>

#include "shardwave/dataio/core/per_process.h"

namespace shardwave {

/// False in the forked child of a process that has used TBB. Its workers are gone there, and one of them may
/// have held a lock of the scheduler.
inline bool may_use_tbb() {
  static const int first_user = fork_depth();
  return first_user == fork_depth();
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

/// The TBB tasks of `work` get at most so many threads.
template <class Work>
auto run_on_threads(int threads, const Work& work) {
  return may_use_tbb() ? tbb::task_arena(threads).execute(work) : work();
}

}  // namespace shardwave
