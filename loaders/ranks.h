#pragma once

#include <cstdint>

namespace shardwave {

/// This process's place among those of a job.
struct Ranks {
  int rank = 0;
  int world_size = 1;
  /// How many of them share this node.
  int local_world_size = 1;
};

/// Reads RANK, WORLD_SIZE and LOCAL_WORLD_SIZE, as torchrun and `shardwave train --nproc` set them.
/// Without them it is rank 0 of 1. Throws UsageError for values that make no sense.
Ranks ranks_from_environment();

/// The same, or where those are not set, this task's place among those that srun started.
Ranks ranks_from_any_launcher();

/// How many ranks share this node, by torchrun's or srun's word. Without either, all if they meet on the
/// loopback address, else 1.
int ranks_on_this_node(int world_size);

/// The slots of a global batch that one rank takes.
struct SlotRange {
  std::int64_t first = 0;
  std::int64_t count = 0;
};

SlotRange slots_of(const Ranks& ranks, std::int64_t global_batch_size);

/// This rank's share of the node's CPUs, at least 1.
int cpus_per_rank(const Ranks& ranks);

}  // namespace shardwave
