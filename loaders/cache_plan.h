#pragma once

#include <cstdint>

#include "shardwave/loaders/order/order.h"

namespace shardwave {

/// What the ranks of one node ask of its cache. Sizes are means, as stored.
struct CacheDemand {
  OrderSettings order;
  double row_bytes = 0;
  double crop_bytes = 0;
  /// Each has pages of its own.
  int columns = 1;
  std::int64_t node_slots = 0;
  int prefetch_batches = 0;

  /// The capacity with which the node's share is fetched only once.
  std::uint64_t share_bytes() const;
  /// The least capacity that holds the batches in the making.
  std::uint64_t working_bytes() const;
};

struct CachePlan {
  /// Otherwise only the bytes of each crop are fetched.
  bool fetches_blocks = false;
  bool keeps_share = false;
  std::int64_t steps_ahead = 0;
};

CachePlan plan_cache(const CacheDemand& demand, std::uint64_t capacity_bytes);

}  // namespace shardwave
