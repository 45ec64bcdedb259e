#pragma once

#include "shardwave/loaders/rows/loader_settings.h"

// What a state says of the transforms, their own sources and the labels.
namespace shardwave::saved_state {

/// Adds nothing for a loader that has none of them.
void add_recipe(Json& state, const LoaderSettings& settings, bool with_checksums);

/// Throws UsageError for a difference that `resume` does not allow.
void check_recipe(const Json& state, const LoaderSettings& settings, const ResumeOptions& resume);

}  // namespace shardwave::saved_state
