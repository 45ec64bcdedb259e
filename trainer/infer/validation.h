#pragma once

#include <cstdint>
#include <optional>

#include "shardwave/trainer/data/held_out.h"
#include "shardwave/trainer/distributed/team.h"
#include "shardwave/trainer/metrics/running_means.h"

namespace shardwave {

/// The recipe's figures over so many global batches, or without a number over each row once. They are the
/// same on all ranks, and up to rounding on any number of them. Each source of a mixture is scored apart, as
/// "NAME/loss", and "loss" is the mean by their weights.
Metrics validate(const Recipe& recipe, const TrainConfig& config, const HeldOut& data, const Team& team,
                 std::optional<std::int64_t> batches, const Observer& observer = {});

/// With `prefix` before each name.
Metrics prefixed(const std::string& prefix, const Metrics& metrics);

}  // namespace shardwave
