#include "shardwave/loaders/options/ranks.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "shardwave/dataio/core/cpu_quota.h"
#include "shardwave/dataio/core/threads.h"

namespace shardwave {

Ranks ranks_from_any_launcher() {
  const Launch launch = launch_from_environment();
  return {.rank = launch.required_rank(),
          .world_size = launch.world_size,
          .local_world_size = launch.local_world_size};
}

SlotRange slots_of(const Ranks& ranks, std::int64_t global_batch_size) {
  const std::int64_t first = ranks.rank * global_batch_size / ranks.world_size;
  return {.first = first, .count = ((ranks.rank + 1) * global_batch_size / ranks.world_size) - first};
}

int cpus_per_rank(const Ranks& ranks) {
  // A launcher may have bound each rank to CPUs of its own, which must not be divided again.
  cpu_set_t launchers;
  const int own = available_cpus();
  const int all =
      ::sched_getaffinity(::getppid(), sizeof launchers, &launchers) == 0 ? CPU_COUNT(&launchers) : own;
  return std::clamp(std::min(std::max(own, all), cpu_quota().value_or(INT_MAX)) / ranks.local_world_size, 1,
                    own);
}

}  // namespace shardwave
