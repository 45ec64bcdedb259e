#include "shardwave/loaders/ranks.h"

#include <fmt/core.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <optional>
#include <sstream>

#include "shardwave/dataio/core/cpu_quota.h"
#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/threads.h"
#include "shardwave/sharder/share.h"

namespace shardwave {

Ranks ranks_from_environment() {
  const std::optional<int> rank = number_from_environment("RANK", 0);
  const int world_size = number_from_environment("WORLD_SIZE", 1).value_or(1);
  if (rank ? *rank >= world_size : world_size > 1) {
    throw UsageError(
        {},
        fmt::format("WORLD_SIZE is {}, but RANK is {}", world_size, rank ? std::to_string(*rank) : "not set"),
        "set RANK from 0 to below WORLD_SIZE, or unset both");
  }
  return {.rank = rank.value_or(0),
          .world_size = world_size,
          .local_world_size = number_from_environment("LOCAL_WORLD_SIZE", 1).value_or(1)};
}

Ranks ranks_from_any_launcher() {
  // A batch script has SLURM_PROCID and SLURM_NTASKS too, though it is only one process.
  const std::optional<int> tasks = number_from_environment("SLURM_STEP_NUM_TASKS", 1);
  const std::optional<int> task = number_from_environment("SLURM_PROCID", 0);
  if (!tasks || !task || number_from_environment("WORLD_SIZE", 1)) return ranks_from_environment();
  return {.rank = *task, .world_size = *tasks, .local_world_size = ranks_on_this_node(*tasks)};
}

int ranks_on_this_node(int world_size) {
  if (const std::optional<int> ranks = number_from_environment("LOCAL_WORLD_SIZE", 1)) return *ranks;
  const char* list = std::getenv("SLURM_STEP_TASKS_PER_NODE");
  int nodes_before = number_from_environment("SLURM_NODEID", 0).value_or(0);
  // Such as "4(x2),3".
  std::istringstream runs(list == nullptr ? "" : list);
  for (std::string run; std::getline(runs, run, ',');) {
    int tasks = 1;
    int nodes = 1;
    std::istringstream numbers(run);
    if (!(numbers >> tasks) || !(numbers.ignore(2) >> nodes)) nodes = 1;
    if (nodes_before < nodes) return std::max(1, tasks);
    nodes_before -= std::max(1, nodes);
  }
  const char* set = std::getenv("MASTER_ADDR");
  const std::string_view master = set == nullptr ? "" : set;
  return master == "localhost" || master == "::1" || master.starts_with("127.") ? world_size : 1;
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
