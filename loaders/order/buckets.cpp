#include "shardwave/loaders/order/buckets.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>

#include "shardwave/dataio/core/error.h"

namespace shardwave {
namespace {

/// Neighbouring bins that have been joined.
struct Group {
  std::uint64_t rows = 0;
  /// Its share of each source's rows, summed.
  double share = 0;
  double mean_ticks = 0;
  Ticks longest = 0;

  double padded_ticks() const { return share * static_cast<double>(longest); }
  void add(const Group& other) {
    *this = {rows + other.rows, share + other.share, mean_ticks + other.mean_ticks,
             std::max(longest, other.longest)};
  }
};

std::vector<Group> groups_of(std::span<const DurationHistogram> sources) {
  std::map<Ticks, Group> by_start;
  for (const DurationHistogram& source : sources) {
    double rows = 0;
    for (const auto& [start, bin] : source.bins) rows += static_cast<double>(bin.rows);
    for (const auto& [start, bin] : source.bins) {
      by_start[start].add(
          {bin.rows, static_cast<double>(bin.rows) / rows, static_cast<double>(bin.sum) / rows, bin.longest});
    }
  }
  std::vector<Group> groups;
  groups.reserve(by_start.size());
  for (const auto& [start, group] : by_start) groups.push_back(group);
  return groups;
}

/// Joins neighbours of which one has fewer than `least_rows`, those first that add the least padding, for as
/// long as its share stays within `padding`.
void join_groups(std::vector<Group>& groups, std::uint64_t least_rows, double padding) {
  const auto cost_of = [&](std::size_t lower) {
    return groups[lower].share * static_cast<double>(groups[lower + 1].longest - groups[lower].longest);
  };
  while (true) {
    std::optional<std::size_t> best;
    for (std::size_t i = 0; i + 1 < groups.size(); ++i) {
      if (std::min(groups[i].rows, groups[i + 1].rows) < least_rows && (!best || cost_of(i) < cost_of(*best)))
        best = i;
    }
    if (!best) return;
    double padded = cost_of(*best);
    double filled = 0;
    for (const Group& group : groups) {
      padded += group.padded_ticks();
      filled += group.mean_ticks;
    }
    if (filled < (1 - padding) * padded) return;
    groups[*best + 1].add(groups[*best]);
    groups.erase(groups.begin() + static_cast<std::ptrdiff_t>(*best));
  }
}

std::int64_t divide_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

/// The rows are spread evenly over the fewest batches that hold them, so that few are left over.
std::int64_t batch_size_for(const Group& group, const BucketRules& rules) {
  const double seconds = rules.padded_seconds(group.longest);
  const double fitting = std::min(std::floor(rules.budget_s / seconds * (1 + 1e-7)), 1e9);
  const std::int64_t most = static_cast<std::int64_t>(fitting) / rules.multiple * rules.multiple;
  if (most == 0) {
    throw UsageError({},
                     fmt::format("a global batch of {:g} s cannot hold {} of the longest rows, of {:g} s",
                                 rules.budget_s, rules.multiple, seconds),
                     fmt::format("raise the budget, crop them with {}, or leave them out with {}",
                                 option("seconds"), option("max_seconds")));
  }
  const auto rows = static_cast<std::int64_t>(group.rows);
  const std::int64_t multiples_in_all = divide_up(rows, most) * rules.multiple;
  return rules.multiple * (rules.keeps_all_rows ? divide_up(rows, multiples_in_all)
                                                : std::max<std::int64_t>(1, rows / multiples_in_all));
}

}  // namespace

void DurationHistogram::add(Ticks duration) {
  constexpr int kLeadingBits = 8;
  const auto dropped = static_cast<unsigned>(
      std::max<int>(static_cast<int>(std::bit_width(duration)), kLeadingBits) - kLeadingBits);
  Bin& bin = bins[duration >> dropped << dropped];
  bin = {bin.rows + 1, bin.sum + duration, std::max(bin.longest, duration)};
}

double BucketRules::padded_seconds(Ticks longest) const {
  return std::min(longest_crop_s, seconds_in(longest) / slowest_speed);
}

std::vector<Bucket> choose_buckets(std::span<const DurationHistogram> sources, const BucketRules& rules) {
  std::vector<Group> groups = groups_of(sources);
  if (!rules.keeps_all_rows) join_groups(groups, static_cast<std::uint64_t>(rules.multiple), 1);
  join_groups(groups, UINT64_MAX, rules.padding);
  std::vector<Bucket> buckets(groups.size());
  // From the longest down, so that a refusal names those.
  for (std::size_t i = groups.size(); i-- > 0;)
    buckets[i] = {groups[i].longest, batch_size_for(groups[i], rules)};
  return buckets;
}

}  // namespace shardwave
