#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "shardwave/dataio/core/json_fwd.h"
#include "shardwave/loaders/options/ranks.h"
#include "shardwave/trainer/launch/board.h"
#include "shardwave/trainer/launch/rendezvous.h"

namespace shardwave {

/// Who has come to this attempt at a job.
struct Roster {
  /// The prefix for its keys. torchrun's store still holds those of the ranks before a restart.
  std::string attempt;
  /// The name of each rank's machine.
  std::vector<std::string> nodes;
  /// This machine's, at which the others can reach it.
  std::string address;
};

/// Waits until all ranks have signed in. Throws PeerError, naming the missing ones, at `deadline`, and
/// UsageError if their numbers do not fit together.
Roster gather_ranks(Board& board, const Ranks& ranks, const Rendezvous& meeting,
                    std::chrono::steady_clock::time_point deadline);

/// "rank 2", "ranks 2 and 5", or the first few and the count of the rest. `ranks` is not empty.
std::string name_ranks(const std::vector<int>& ranks);

/// What ranks have appended to a key, as a line of JSON each.
std::vector<Json> entries_in(const std::string& lines);

}  // namespace shardwave
