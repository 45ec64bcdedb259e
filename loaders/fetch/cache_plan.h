#pragma once

#include <cstdint>
#include <vector>

#include "shardwave/loaders/batching/batch_form.h"
#include "shardwave/loaders/options/loader_reports.h"
#include "shardwave/loaders/rows/sampler.h"

namespace shardwave {

struct CachePlan {
  /// Otherwise only the bytes of each crop are fetched.
  bool fetches_blocks = false;
  bool keeps_share = false;
  std::int64_t steps_ahead = 0;
};

/// What the ranks of one node ask of its cache, from the mean sizes of what is stored.
class CacheDemand {
 public:
  CacheDemand(const LoaderSettings& settings, const BatchForm& form, const Sampler& sampler);

  /// The capacity with which the node's share is fetched only once.
  std::uint64_t share_bytes() const;
  /// The least capacity that holds the batches in the making.
  std::uint64_t working_bytes() const;

  /// Those two as limits.
  CacheSizes sizes() const;

  CachePlan plan_for(std::uint64_t capacity_bytes) const;

 private:
  /// Sizes but the first two count the pages that are taken.
  struct Source {
    double row_bytes = 0;
    double crop_bytes = 0;
    double paged_crop_bytes = 0;
    double block_bytes = 0;
    double share_bytes = 0;
    OrderChoices::Blocking blocking;
  };

  Source demand_of(std::size_t index, const LoaderSettings& settings, const BatchForm& form,
                   const Sampler& sampler) const;

  std::vector<Source> sources_;
  /// Of the bucket that has the most.
  double node_slots_;
  double crops_per_row_;
  std::int64_t steps_in_making_;
  /// Whether the rows of a block are drawn close together.
  bool has_blocks_;
};

}  // namespace shardwave
