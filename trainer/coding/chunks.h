#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "shardwave/trainer/nn/aten.h"

namespace shardwave {

struct Chunking {
  std::int64_t frames = 1;
  /// How many frames before and after its own a result depends on.
  std::int64_t reach = 0;
  /// Steps of the result for each frame.
  std::int64_t scale = 1;
};

/// What `work(0, frames)` would give, from calls `work(first, count)` on overlapping stretches. Its results
/// run in time along their last axis. `frames` is at least 1.
template <class Work>
at::Tensor in_chunks(std::int64_t frames, const Chunking& chunking, const Work& work) {
  std::vector<at::Tensor> parts;
  for (std::int64_t first = 0; first < frames;) {
    const std::int64_t from = std::max<std::int64_t>(0, first - chunking.reach);
    const std::int64_t to = std::min(frames, first + chunking.frames + chunking.reach);
    const std::int64_t end = to == frames ? frames : first + chunking.frames;
    const at::Tensor part = work(from, to - from);
    parts.push_back(part.narrow(-1, (first - from) * chunking.scale, (end - first) * chunking.scale));
    first = end;
  }
  return at::cat(parts, -1);
}

}  // namespace shardwave
