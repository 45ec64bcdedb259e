#pragma once

#include <memory>
#include <vector>

#include "shardwave/dataio/audio/samples/decoder.h"

namespace shardwave {

/// The channels of `all` that `order` lists, as in ChannelChoice.
std::unique_ptr<AudioDecoder> with_chosen_channels(std::unique_ptr<AudioDecoder> all, std::vector<int> order);

}  // namespace shardwave
