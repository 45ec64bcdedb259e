#pragma once

#include <thread>

#include "shardwave/loaders/rows/loader_settings.h"

namespace shardwave {

/// Whether a state needs the checksums of a large column whose files have not all been scanned.
bool has_slow_checksums(const LoaderSettings& settings);

/// Begins those checksums. All ranks share them that way, where else one that saves a state would make them
/// alone while the others wait. The thread is empty if there are none. `settings` outlives it.
std::jthread start_checksums(const LoaderSettings& settings);

}  // namespace shardwave
