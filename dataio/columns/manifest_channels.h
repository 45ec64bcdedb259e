#pragma once

#include <vector>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json_fwd.h"

namespace shardwave {

inline constexpr const char* kChannelSelectorField = "channel_selector";

/// ChannelChoice::order for NeMo's channel_selector, which is a number, a list of them or "average". Empty if
/// that leaves all `channels` as they are. Throws DataError, at `place`, for a channel that the file lacks.
std::vector<int> selected_by_nemo(const Json& selector, int channels, const Place& place);

}  // namespace shardwave
