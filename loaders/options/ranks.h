#pragma once

#include <cstdint>

#include "shardwave/sharder/launchers/launch.h"

namespace shardwave {

/// This process's place among those of a job.
struct Ranks {
  int rank = 0;
  int world_size = 1;
  /// How many of them share this node.
  int local_world_size = 1;
};

/// As torchrun, mpirun or srun has it; without a launcher, rank 0 of 1. Throws UsageError for values that
/// make no sense.
Ranks ranks_from_any_launcher();

/// The slots of a global batch that one rank takes.
struct SlotRange {
  std::int64_t first = 0;
  std::int64_t count = 0;
};

SlotRange slots_of(const Ranks& ranks, std::int64_t global_batch_size);

/// This rank's share of the node's CPUs, at least 1.
int cpus_per_rank(const Ranks& ranks);

}  // namespace shardwave
