#pragma once

#include <cstdint>
#include <string_view>

#include "shardwave/dataio/dataset.h"

namespace shardwave {

// These take the dataset because a column knows neither its rows nor its source. What they read is kept in an
// index.

/// Like the column's identity, but it also changes when its files are rewritten at the same size. It is the
/// same for a copy of them. A large column is sampled, as docs/order.md says.
std::uint64_t content_of(const Dataset& dataset, std::string_view column, const Observer& observer = {});

/// The same from all of its bytes, whatever its size.
std::uint64_t whole_content_of(const Dataset& dataset, std::string_view column,
                               const Observer& observer = {});

/// Changes when one of its files is written, or is copied without its time.
std::uint64_t stamps_of(const Dataset& dataset, std::string_view column);

}  // namespace shardwave
