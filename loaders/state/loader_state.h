#pragma once

#include <cstdint>

#include "shardwave/dataio/audio/convert.h"
#include "shardwave/loaders/rows/sampler.h"

namespace shardwave {

inline constexpr const char* kLoaderStateFormat = "shardwave-loader-state";

struct LoaderPosition {
  /// Of the next batch.
  std::int64_t step = 0;
  /// The last batch of an epoch has been delivered, but not yet the news of its end.
  bool at_epoch_end = false;
};

/// `audio` is what the batches have, whether the options or the data decided it.
Json to_state(const LoaderPosition& position, const LoaderSettings& settings, const AudioTarget& audio,
              const Sampler& sampler, bool with_checksums);

struct RestoredState {
  LoaderPosition position;
  OrderChoices choices;
  Changes changes;
};

/// Throws UsageError, naming what differs, for a state from other data or settings; DataError for a damaged
/// one.
RestoredState from_state(const Json& saved, const LoaderSettings& settings, const AudioTarget& audio,
                         const ResumeOptions& resume);

/// The options that a state holds, as loader_options_from() takes them, and the weights that it began with.
Json settings_in(const Json& saved);
Weights first_weights_in(const Json& saved);

/// The same on all ranks of a job, and at all its steps.
std::uint64_t job_identity(const LoaderSettings& settings, const AudioTarget& audio);

/// An earlier exclusion of the row stands.
void exclude_row(ExcludedRows& excluded, const Dataset& dataset, std::uint64_t row, std::int64_t from_step);

/// What a row adds to ExcludedRows::metas_hash.
std::uint64_t metas_hash_of(const Dataset& dataset, std::uint64_t row);

}  // namespace shardwave
