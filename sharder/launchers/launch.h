#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/sharder/launchers/share.h"

// What torchrun, Lightning, mpirun and SLURM tell a process. Their variables are read only in this folder.
// All of these throw UsageError for a value that makes no sense.

namespace shardwave {

enum class Launcher : std::uint8_t {
  kNone,
  /// Or anything else that sets its variables.
  kTorchrun,
  kMpi,
  kSrun,
};

/// This process's place among those that were started together.
struct Launch {
  Launcher launcher = Launcher::kNone;
  /// Unset where WORLD_SIZE is known before the ranks are, as under mp.spawn.
  std::optional<int> rank = 0;
  int world_size = 1;
  std::optional<int> local_rank;
  /// 1 if the launcher does not say.
  int local_world_size = 1;

  /// Throws UsageError if there is none.
  int required_rank() const;
};

/// By the innermost launcher: torchrun may run under mpirun, and either of them under srun.
Launch launch_from_environment();

/// How many ranks share this node, by the launcher's word. Without it, all if they meet on the loopback
/// address, else 1.
int ranks_on_this_node(int world_size);

/// This node's place among those of the launcher; without one, the only node.
Share node_from_environment();

/// This task's place in a SLURM array; outside one, the only task.
Share task_from_environment();

/// Whether the user has set WORLD_SIZE=1, which no launcher does without a RANK.
bool is_alone_on_purpose();

/// Under torchrun: this process's rank on its node.
std::optional<int> local_rank_under_torchrun();

/// Where the ranks are to meet. What the launcher does not say is empty.
struct MeetingPlace {
  std::string master_address;
  std::string master_port;
  /// Of srun's step, in SLURM's short form.
  std::string nodes;
  /// The same for all ranks, and another for each start of srun or mpirun.
  std::string job;
  bool is_served_by_torchrun = false;
};

MeetingPlace meeting_place_from_environment();

/// Differs after a requeue or a restart, in which nodes may trade ranks. Empty without a launcher.
std::string launch_id();

/// SLURM's name for this machine, else its own.
std::string name_of_this_node();

/// The variables that make a process one of `count` ranks on one machine.
std::map<std::string, std::string> variables_of_local_rank(int rank, int count);

/// The variables that make a process a rank under any launcher.
std::vector<std::string> launcher_rank_variables();

}  // namespace shardwave
