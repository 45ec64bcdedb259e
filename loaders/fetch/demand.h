#pragma once

#include <cstdint>
#include <vector>

#include "shardwave/loaders/plan/step_plan.h"

namespace shardwave {

/// What a rank fetches, and how far ahead.
struct FetchPlan {
  /// Otherwise only the bytes of each crop are fetched.
  bool fetches_blocks = false;
  /// The cache has room for all that the node reads.
  bool keeps_share = false;
  /// The rest of each crop's row goes into the cache when the source has time for it.
  bool completes_rows = false;
  /// So little of each row is used that the next epoch will hardly want the same bytes.
  bool has_tiny_crops = false;
  /// The first holds until the source has shown that it is slow, and while memory is full.
  std::int64_t least_steps_ahead = 0;
  std::int64_t steps_ahead = 0;
  /// Fetching runs no further ahead once it holds so much in memory.
  std::uint64_t memory_bytes = 0;
};

/// What the ranks of one node ask of its cache, or one rank of its memory, from the mean sizes of what is
/// stored.
class Demand {
 public:
  Demand(const LoaderSettings& settings, const BatchForm& form, const Sampler& sampler);

  /// The capacity with which the node's share is fetched only once.
  std::uint64_t share_bytes() const;
  /// The least capacity that holds the batches in the making.
  std::uint64_t working_bytes() const;

  /// Those two as limits.
  CacheSizes sizes() const;

  FetchPlan plan_for_cache(std::uint64_t capacity_bytes) const;
  FetchPlan plan_for_memory() const;

 private:
  /// Sizes but the first two count the pages that are taken.
  struct Source {
    double row_bytes = 0;
    double crop_bytes = 0;
    double paged_crop_bytes = 0;
    double block_bytes = 0;
    double share_bytes = 0;
    OrderChoices::Blocking blocking;
    /// As opposed to rows in shards, tars or arrays.
    bool has_loose_files = false;
    bool shares_files = false;
  };

  Source demand_of(std::size_t index, const LoaderSettings& settings, const BatchForm& form,
                   const Sampler& sampler) const;

  /// What an epoch's crops fetch of a row, in the source where that is least.
  double used_part() const;
  bool has_tiny_crops() const;
  bool uses_whole_rows() const { return used_part() >= 0.9; }
  /// A lane's window of the first source, and the next, into which fetching has run ahead.
  double window_bytes() const;
  /// Those that `bytes` are enough for, if so many slots share them.
  std::int64_t steps_for(double bytes, double slots, bool in_blocks) const;

  std::vector<Source> sources_;
  /// These two are of the bucket that has the most.
  double rank_slots_;
  double node_slots_;
  double crops_per_row_;
  std::int64_t steps_in_making_;
  /// The most that a slot reads, with its views and their partners.
  std::size_t crops_in_slot_;
  /// Of the transforms' own sources, of which every node reads all.
  double partner_bytes_ = 0;
  /// Whether any slot may read any row.
  bool reads_anywhere_;
  /// Whether the rows of a block are drawn close together.
  bool has_blocks_;
  /// Whether later epochs have other crops.
  bool crops_vary_;
};

}  // namespace shardwave
