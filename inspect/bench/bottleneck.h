#pragma once

#include <string>

#include "shardwave/inspect/bench/bench.h"

namespace shardwave {

/// One sentence on what limits the loader, and what to change.
std::string bottleneck_of(const BenchResult& result, const Dataset& dataset, const LoaderOptions& options);

}  // namespace shardwave
