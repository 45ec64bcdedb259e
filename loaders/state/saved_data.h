#pragma once

#include <cstddef>
#include <vector>

#include "shardwave/loaders/state/loader_state.h"

// What a state says of its sources, and what follows where they have changed.
namespace shardwave::saved_state {

/// Without the checksum of the content, so it reads nothing.
Json outline_of(const OpenSource& source, const LoaderSettings& settings);
/// With it, unless the store that has the data fails: a checkpoint is worth more.
Json data_to_save(const OpenSource& source, const LoaderSettings& settings);

/// Throws UsageError, naming the option for the old rows, if 0.1.0 saved the state and a source is read
/// otherwise now.
void check_old_reading(const Json& state, const LoaderSettings& settings);

/// How `source` differs from what one of the two above saved, as in "other data (...)". Empty if it does not.
std::string difference_from(const Json& saved, const OpenSource& source, const LoaderSettings& settings);

/// The sources whose rows are not those of the state. Unless they `may_change`, it throws UsageError for one.
std::vector<std::size_t> changed_sources(const Json& state, const LoaderSettings& settings, bool may_change);

/// Records that the `changed` sources take over at the restored step.
void take_new_data(RestoredState& restored, const std::vector<std::size_t>& changed, const Json& state,
                   const LoaderSettings& settings);

}  // namespace shardwave::saved_state
