#pragma once

#include <functional>
#include <string>

#include "shardwave/trainer/checkpoint/checkpoints.h"
#include "shardwave/trainer/distributed/team.h"
#include "shardwave/trainer/optim/share.h"

// Between the ranks' shares on their devices, and whole tensors on the host of rank 0.
namespace shardwave {

/// Gives a whole tensor, once.
using TensorSource = std::function<at::Tensor(const std::string& name)>;

/// Throws DataError unless `file` holds exactly the tensors of `shares`.
TensorSource source_of(SafetensorsFile file, const Shares& shares);

/// Fills `shares` on all ranks, a tensor at a time, if rank 0 has a `source`.
void hand_out(const Shares& shares, const TensorSource& source, const Team& team);

/// The whole tensors on rank 0, and nothing on the others.
NamedArrays bring_together(const Shares& shares, const Team& team);

/// Adds those of `shares` that it is for this part to store.
void add_to_part(CheckpointPart& part, const std::string& group, const Shares& shares);

}  // namespace shardwave
