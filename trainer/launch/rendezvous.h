#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "shardwave/loaders/options/ranks.h"
#include "shardwave/sharder/launchers/slurm.h"

namespace shardwave {

/// The key-value store through which the ranks find each other.
struct Rendezvous {
  /// Under launch_ranks it is this file, and has no host or port.
  std::optional<std::string> file;
  std::string host;
  std::uint16_t port = 0;
  /// Otherwise rank 0 has to serve it.
  bool served_by_launcher = false;
  /// Nothing may then listen on the network.
  bool is_on_one_machine = false;
  /// Keeps apart two jobs that have hit on the same port.
  std::string key_prefix = "shardwave";

  /// For messages, such as "rank 0 at node1:29500".
  std::string server() const;
};

/// Reads the variables of launch_ranks, torchrun, mpirun or srun. Throws UsageError if one is missing or
/// makes no sense.
Rendezvous rendezvous_from_environment(const Ranks& ranks);

}  // namespace shardwave
