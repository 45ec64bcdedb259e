#pragma once

#include <optional>

namespace shardwave {

/// One of several workers that divide a job between them.
struct Share {
  int index = 0;
  int count = 1;

  /// Throws UsageError, in which they are called `workers`, unless it is one of them.
  void check(const char* workers) const;
};

/// The whole number in an environment variable. Throws UsageError for anything else, or one below `least`.
std::optional<int> number_from_environment(const char* name, int least);

/// This task's place in a SLURM array; outside one, the only task.
Share task_from_environment();

/// This node's place among those of torchrun or srun; without either, the only node.
Share node_from_environment();

}  // namespace shardwave
