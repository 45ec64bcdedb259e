#pragma once

#include "shardwave/sharder/encode/frames.h"
#include "shardwave/trainer/coding/trained_codec.h"
#include "shardwave/trainer/nn/arrays.h"

namespace shardwave {

/// `clip` outlives the result.
inline TrainedCodec::ReadAudio tensors_from(const ClipReader& clip) {
  return [&clip](std::int64_t first, std::int64_t count) {
    return tensor_of(clip.read(first, count)).unsqueeze(0);
  };
}

}  // namespace shardwave
