#pragma once

#include <cstdint>
#include <vector>

#include "shardwave/loaders/batching/cropper.h"

namespace shardwave {

/// The length that each of the form's columns has at a step, which is the same on all ranks. It looks up the
/// lengths of other ranks' rows, and reads none of their values. Throws UsageError if it is too large.
std::vector<std::int64_t> padded_frames_at(const Sampler::Step& step, const LoaderSettings& settings,
                                           const BatchForm& form, const Sampler& sampler,
                                           const Storage& storage);

}  // namespace shardwave
