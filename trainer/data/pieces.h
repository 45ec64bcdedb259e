#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "shardwave/loaders/batching/batch.h"

namespace shardwave {

/// A view of the items from `first` up to `end`.
Batch piece_of(const Batch& batch, std::int64_t first, std::int64_t end);

/// Views of `batch` that hold at most `most_items` each, as evenly as may be, and no masked slot.
std::vector<Batch> pieces_of(const Batch& batch, std::optional<std::int64_t> most_items);

}  // namespace shardwave
