#pragma once

#include <cstdint>
#include <string_view>

#include "shardwave/dataio/dataset.h"

namespace shardwave {

/// Like the column's identity, but it also changes when its files are rewritten at the same size. It is the
/// same for a copy of them. Large files are sampled, as docs/order.md says, and the result is kept in an
/// index. It takes the dataset because a column knows neither its rows nor its source.
std::uint64_t content_of(const Dataset& dataset, std::string_view column, const Observer& observer = {});

}  // namespace shardwave
