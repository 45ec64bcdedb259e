#pragma once

#include <cstdint>

#include "shardwave/dataio/index/spot_check.h"

namespace shardwave {

/// Whether checking one of `files` would still take a listing of unknown length, after up to `pages` more of
/// it have been fetched. That is so only for a large folder in a bucket.
bool needs_more_listing(const WatchedFiles& files, std::uint64_t position, std::uint64_t pages);

}  // namespace shardwave
