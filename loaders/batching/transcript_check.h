#pragma once

#include "shardwave/loaders/batching/batch_form.h"

namespace shardwave {

/// Throws UsageError if a crop could lack a part of its row that the transcript beside it has.
void check_transcripts(const LoaderSettings& settings, const BatchForm& form);

}  // namespace shardwave
