#pragma once

#include "shardwave/dataio/audio/planar.h"

namespace shardwave {

/// Mixes `in` to the channel count of `out`, by the rule in docs/audio.md. They must not overlap.
void mix_channels(const Planar& in, const Planar& out);

}  // namespace shardwave
