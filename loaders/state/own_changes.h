#pragma once

#include "shardwave/loaders/state/loader_state.h"

// How a loader's own weights, and the changes that were made to it, meet those of a state that it loads.
namespace shardwave::saved_state {

/// Makes `own` the weights from the restored step on if they `may_change`. Otherwise it throws UsageError
/// unless the run has had them.
void take_weights(RestoredState& restored, const Weights& own, bool may_change);

/// The restored changes, with those of `own` that they lack. None of these reaches back before the restored
/// step, and weights that would are left out.
Changes with_own_changes(const RestoredState& restored, const Changes& own, const LoaderSettings& settings);

/// The weights that `own` has set by the restored step, if the run never had them. Otherwise null.
const Weights* unknown_past_weights(const RestoredState& restored, const Changes& own,
                                    const LoaderSettings& settings);

}  // namespace shardwave::saved_state
