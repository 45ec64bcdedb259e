#include "shardwave/loaders/ranks.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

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

SlotRange slots_of(const Ranks& ranks, std::int64_t global_batch_size) {
  const std::int64_t first = ranks.rank * global_batch_size / ranks.world_size;
  return {.first = first, .count = ((ranks.rank + 1) * global_batch_size / ranks.world_size) - first};
}

int cpus_per_rank(const Ranks& ranks) { return std::max(1, available_cpus() / ranks.local_world_size); }

}  // namespace shardwave
