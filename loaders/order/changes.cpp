#include "shardwave/loaders/order/changes.h"

#include <algorithm>

namespace shardwave {

bool Changes::excludes(std::size_t source, std::uint64_t row, std::int64_t step) const {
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
