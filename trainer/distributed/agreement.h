#pragma once

#include <string>
#include <vector>

#include "shardwave/dataio/core/json_fwd.h"
#include "shardwave/trainer/distributed/team.h"

namespace shardwave {

class Loader;
struct TrainConfig;

/// The ranks on which `holds` is true, in rising order. A collective.
std::vector<int> ranks_where(const Team& team, bool holds);

/// Throws the same UsageError on all ranks if any differs from rank 0 in a key of its resolved `config` or in
/// one of `facts`, an object of named values. Keys that concern only one machine may differ.
void check_agreement(const Team& team, const TrainConfig& config, const Json& facts);

/// A fact that tells one loader's data from another's, wherever it is mounted.
std::string describe_data(const Loader& loader, bool with_checksums = true);

}  // namespace shardwave
