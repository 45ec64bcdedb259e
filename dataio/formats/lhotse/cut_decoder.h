#pragma once

#include <functional>
#include <memory>

#include "shardwave/dataio/formats/lhotse/cut_plan.h"

namespace shardwave {

/// Gives the whole file of one of the plan's parts, with the part's channels.
using OpenCutPart = std::function<std::unique_ptr<AudioDecoder>(std::size_t part)>;

/// The cut's audio, as Lhotse's load_audio() gives it. A read decodes only what it needs, except that the
/// first decodes all of each track whose level matters.
std::unique_ptr<AudioDecoder> decoder_of_cut(const CutPlan& plan, const OpenCutPart& open);

}  // namespace shardwave
