#include "shardwave/loaders/order/changes.h"

#include <algorithm>
#include <utility>

namespace shardwave {

void WeightHistory::set(std::int64_t step, Weights weights) {
  const auto place = entries_.end() - std::ssize(from(step));
  EntryPtr entry = std::make_shared<const Entry>(Entry{step, std::move(weights)});
  if (place != entries_.end() && (*place)->step == step) {
    *place = std::move(entry);
  } else {
    entries_.insert(place, std::move(entry));
  }
}

const WeightHistory::Entry& WeightHistory::at(std::int64_t step) const {
  return **std::prev(std::ranges::upper_bound(entries_, step, {}, &Entry::step));
}

std::span<const WeightHistory::EntryPtr> WeightHistory::from(std::int64_t step) const {
  return {std::ranges::lower_bound(entries_, step, {}, &Entry::step), entries_.end()};
}

bool WeightHistory::contains(const Weights& weights) const {
  return std::ranges::find(entries_, weights, &Entry::weights) != entries_.end();
}

bool WeightHistory::operator==(const WeightHistory& other) const {
  return std::ranges::equal(entries_, other.entries_,
                            [](const EntryPtr& a, const EntryPtr& b) { return a == b || *a == *b; });
}

Changes no_changes(const Weights& weights, std::size_t sources) {
  Changes changes{.excluded = std::vector<ExcludedRows>(std::max(sources, weights.size()))};
  changes.weights.set(0, weights);
  return changes;
}

bool Changes::excludes(std::size_t source, std::uint64_t row, std::int64_t step) const {
  if (source >= excluded.size()) return false;  // It is a transform's own.
  const auto found = excluded[source].from_step.find(row);
  return found != excluded[source].from_step.end() && found->second <= step;
}

std::int64_t Changes::first_step_of(std::size_t source) const {
  std::int64_t step = 0;
  for (const DataChange& change : data) {
    if (std::ranges::count(change.sources, source) > 0) step = change.step;
  }
  return step;
}

void Changes::skip(std::int64_t first, std::int64_t end) {
  std::erase_if(skipped, [&](const auto& run) {
    if (run.second < first || run.first > end) return false;
    first = std::min(first, run.first);
    end = std::max(end, run.second);
    return true;
  });
  skipped[first] = end;
}

std::int64_t Changes::delivered_after(std::int64_t step, std::int64_t count) const {
  for (const auto& [first, end] : skipped) {
    if (end <= step) continue;
    if (first > step + count) break;
    count -= std::max<std::int64_t>(0, first - step);
    step = end;
  }
  return step + count;
}

}  // namespace shardwave
