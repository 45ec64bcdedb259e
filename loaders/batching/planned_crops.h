#pragma once

#include <vector>

#include "shardwave/loaders/batching/batch_form.h"
#include "shardwave/loaders/options/loader_reports.h"
#include "shardwave/loaders/rows/sampler.h"

namespace shardwave {

/// What one rank draws at a step, or nothing if that is skipped. Without a `form`, all starts are NaN.
std::vector<PlannedCrop> planned_crops(const LoaderSettings& settings, const Sampler& sampler,
                                       const BatchForm* form, std::int64_t step);

}  // namespace shardwave
