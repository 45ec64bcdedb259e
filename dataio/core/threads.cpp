#include "shardwave/dataio/core/threads.h"

#include <fmt/core.h>
#include <pthread.h>
#include <tbb/global_control.h>
#include <tbb/info.h>

#include <algorithm>
#include <atomic>
#include <vector>

#include "shardwave/dataio/core/cpu_quota.h"
#include "shardwave/dataio/core/error.h"

namespace shardwave {

int available_cpus() {
  const int allowed = tbb::info::default_concurrency();
  return std::min(allowed, cpu_quota().value_or(allowed));
}

void throw_no_thread(const std::system_error& error) {
  throw IoError(
      {}, fmt::format("cannot start a thread ({})", error.code().message()),
      fmt::format("raise the limit on memory (ulimit -v) or on processes (ulimit -u), or lower {} and {}",
                  option("threads"), option("io_threads")));
}

void require_tbb_workers(int count) {
  // TBB keeps its workers, so they need room only once.
  static std::atomic<int> proven = 0;
  if (count <= proven) return;
  pthread_attr_t attributes;
  ::pthread_attr_init(&attributes);
  ::pthread_attr_setstacksize(&attributes,
                              tbb::global_control::active_value(tbb::global_control::thread_stack_size));
  std::vector<pthread_t> threads(static_cast<std::size_t>(count));
  std::size_t started = 0;
  int failure = 0;
  // A thread keeps its stack until it is joined.
  while (started < threads.size() && failure == 0) {
    failure =
        ::pthread_create(&threads[started], &attributes, [](void*) -> void* { return nullptr; }, nullptr);
    if (failure == 0) ++started;
  }
  for (std::size_t i = 0; i < started; ++i) ::pthread_join(threads[i], nullptr);
  ::pthread_attr_destroy(&attributes);
  if (failure != 0) throw_no_thread(std::system_error(failure, std::generic_category()));
  proven = count;
}

}  // namespace shardwave
