#include "shardwave/loaders/state/own_changes.h"

#include <fmt/core.h>
#include <fmt/format.h>

#include <algorithm>
#include <string>

#include "shardwave/loaders/state/members.h"

namespace shardwave::saved_state {
namespace {

std::string ratio_of(const Weights& weights) {
  return weights.empty() ? "none" : fmt::format("{}", fmt::join(weights, ":"));
}

}  // namespace

void take_weights(RestoredState& restored, const Weights& own, bool may_change) {
  Changes& changes = restored.changes;
  const Weights then = changes.weights_at(restored.position.step);
  if (may_change) {
    if (then != own) changes.weights.set(restored.position.step, own);
  } else if (!changes.weights.contains(own)) {
    throw UsageError({.file = kName},
                     then.empty()
                         ? fmt::format("was saved without weights, not with {}", ratio_of(own))
                         : fmt::format("was saved with weights of {}, not {}", ratio_of(then), ratio_of(own)),
                     fmt::format("{}, or load it with {} to go on with these",
                                 then.empty() ? "leave them out" : "pass those", option("new_weights")));
  }
}

Changes with_own_changes(const RestoredState& restored, const Changes& own, const LoaderSettings& settings) {
  const std::int64_t step = restored.position.step;
  Changes all = restored.changes;
  for (const WeightHistory::EntryPtr& entry : own.weights.from(step + 1))
    all.weights.set(entry->step, entry->weights);
  for (const auto& [first, end] : own.skipped) {
    if (end > step) all.skip(std::max(first, step), end);
  }
  for (std::size_t source = 0; source < own.excluded.size(); ++source) {
    for (const auto& [row, first] : own.excluded[source].from_step)
      exclude_row(all.excluded[source], settings.sources[source].dataset, row, std::max(first, step));
  }
  return all;
}

const Weights* unknown_past_weights(const RestoredState& restored, const Changes& own,
                                    const LoaderSettings& settings) {
  const WeightHistory::Entry& latest = own.weights.at(restored.position.step);
  const bool is_given = latest.step == 0 && latest.weights == settings.weights;
  return is_given || restored.changes.weights.contains(latest.weights) ? nullptr : &latest.weights;
}

}  // namespace shardwave::saved_state
