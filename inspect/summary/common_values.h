#pragma once

#include "shardwave/dataio/dataset.h"

namespace shardwave {

/// For each field whose values repeat, as labels do: the commonest with their rows, and how many there are.
/// Of a large dataset it takes a sample. docs/inspecting.md describes the result.
Json common_values(const Dataset& dataset);

}  // namespace shardwave
