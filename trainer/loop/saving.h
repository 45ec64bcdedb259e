#pragma once

#include "shardwave/trainer/parallel/team.h"
#include "shardwave/trainer/run/checkpoints.h"

// Checkpoints that several ranks write.
namespace shardwave {

/// Throws UsageError on all ranks unless they see rank 0's `checkpoints`.
void require_shared_folder(const Checkpoints& checkpoints, const Team& team);

/// Writes this rank's `part`; with more than one, all ranks call this together. Returns what rank 0 needs to
/// commit the checkpoint.
CheckpointFiles write_parts(const Checkpoints& checkpoints, std::int64_t step, const CheckpointPart& part,
                            const Team& team);

}  // namespace shardwave
