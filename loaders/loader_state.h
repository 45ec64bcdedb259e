#pragma once

#include <cstdint>

#include "shardwave/dataio/core/json_fwd.h"
#include "shardwave/loaders/loader_settings.h"

namespace shardwave {

inline constexpr std::int64_t kLastStep = std::int64_t{1} << 62U;

struct LoaderPosition {
  /// Of the next batch.
  std::int64_t step = 0;
  /// The last batch of an epoch has been delivered, but not yet the news of its end.
  bool at_epoch_end = false;
};

Json to_state(const LoaderPosition& position, const LoaderSettings& settings);

struct RestoredState {
  LoaderPosition position;
  /// With the saved block and window sizes, which a later release might choose otherwise.
  OrderSettings order;
};

/// Throws UsageError, naming what differs, for a state from other data or settings; DataError for a damaged
/// one.
RestoredState from_state(const Json& state, const LoaderSettings& settings);

}  // namespace shardwave
