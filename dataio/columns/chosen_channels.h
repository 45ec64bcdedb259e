#pragma once

#include <memory>
#include <vector>

#include "shardwave/dataio/audio/samples/decoder.h"
#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json_fwd.h"

namespace shardwave {

/// The channels of `all` that `order` lists, as in ChannelChoice. Fewer than `fewest_speakers` state no
/// loudspeakers.
std::unique_ptr<AudioDecoder> with_chosen_channels(std::unique_ptr<AudioDecoder> all, std::vector<int> order,
                                                   std::size_t fewest_speakers = 2);

inline constexpr const char* kChannelSelectorField = "channel_selector";

/// ChannelChoice::order for NeMo's channel_selector, which is a number, a list of them or "average". Empty if
/// that leaves all `channels` as they are. Throws DataError, at `place`, for a channel that the file lacks.
std::vector<int> selected_by_nemo(const Json& selector, int channels, const Place& place);

}  // namespace shardwave
