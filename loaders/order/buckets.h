#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

namespace shardwave {

/// Durations are whole numbers of ticks, so that they order rows alike on every machine.
using Ticks = std::uint64_t;
inline constexpr Ticks kTicksPerSecond = 10'000'000;

inline double seconds_in(Ticks ticks) { return static_cast<double>(ticks) / kTicksPerSecond; }

/// Counts durations in bins about 1% wide.
struct DurationHistogram {
  struct Bin {
    std::uint64_t rows = 0;
    Ticks sum = 0;
    Ticks longest = 0;
  };
  /// By the least duration that falls into each.
  std::map<Ticks, Bin> bins;

  void add(Ticks duration);
};

/// The rows that are longer than those of the bucket before, up to `longest`.
struct Bucket {
  Ticks longest = 0;
  /// Of a global batch.
  std::int64_t size = 0;
};

struct BucketRules {
  /// What a batch may hold with its padding.
  double budget_s = 0;
  std::int64_t multiple = 1;
  double padding = 0;
  /// A row may grow by slowing down, but is cropped beyond `longest_crop_s`.
  double slowest_speed = 1;
  double longest_crop_s = 0;
  /// The last batch of a bucket is padded with empty slots, and not dropped.
  bool keeps_all_rows = false;

  double padded_seconds(Ticks longest) const;
};

/// Few buckets, whose padding stays within the rules' share unless that would leave one with fewer rows than
/// `multiple`. Each source has the same say. Throws UsageError if the longest rows pass the budget.
std::vector<Bucket> choose_buckets(std::span<const DurationHistogram> sources, const BucketRules& rules);

}  // namespace shardwave
