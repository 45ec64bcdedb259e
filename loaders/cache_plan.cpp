#include "shardwave/loaders/cache_plan.h"

#include <algorithm>

#include "shardwave/sharder/cache/layout.h"

namespace shardwave {
namespace {

/// A run of bytes takes whole pages, so on average one more in each column.
double with_edges(const CacheDemand& demand, double bytes) {
  return bytes + (static_cast<double>(kPageBytes) * demand.columns);
}

double block_bytes(const CacheDemand& demand) {
  return with_edges(demand, static_cast<double>(demand.order.block_rows) * demand.row_bytes);
}

std::int64_t steps_in_making(const CacheDemand& demand) { return demand.prefetch_batches + 1; }

}  // namespace

std::uint64_t CacheDemand::share_bytes() const {
  constexpr double kWithHashes = 1.001;
  const auto rows = static_cast<double>(order.rows);
  const double all = with_edges(*this, rows * ((row_bytes * kWithHashes) + (8.0 * columns)));
  const double blocks = rows / static_cast<double>(order.block_rows * order.global_batch_size) *
                        static_cast<double>(node_slots);
  return static_cast<std::uint64_t>(std::min(all, (blocks + 2) * block_bytes(*this) * kWithHashes));
}

std::uint64_t CacheDemand::working_bytes() const {
  const auto crops = static_cast<double>(node_slots * steps_in_making(*this));
  return std::min(share_bytes(), static_cast<std::uint64_t>(crops * with_edges(*this, crop_bytes)));
}

CachePlan plan_cache(const CacheDemand& demand, std::uint64_t capacity_bytes) {
  const OrderSettings& order = demand.order;
  const auto capacity = static_cast<double>(capacity_bytes);
  const auto slots = static_cast<double>(demand.node_slots);
  const auto crops_per_row = static_cast<double>(order.crops_per_row);
  // A lane's window, and the next, into which fetching has run ahead.
  const double windows = slots * 2 * static_cast<double>(order.window_blocks + 2) * block_bytes(demand);
  const bool uses_most_bytes = 2 * crops_per_row * demand.crop_bytes >= demand.row_bytes;
  CachePlan plan{.keeps_share = demand.share_bytes() <= capacity_bytes};
  plan.fetches_blocks = plan.keeps_share || (uses_most_bytes && 2 * windows <= capacity);

  // Each fetch that is held costs a kernel lock, and the kernel searches those one by one.
  constexpr double kMostFetches = 1024;
  constexpr double kMostBytes = 1U << 30U;
  constexpr double kMostSteps = 4096;
  const double in_use = plan.fetches_blocks ? windows : static_cast<double>(demand.working_bytes());
  const double spare = std::clamp(plan.keeps_share ? kMostBytes : (capacity - in_use) / 4, 0.0, kMostBytes);
  const double fetch_bytes =
      plan.fetches_blocks ? block_bytes(demand) : with_edges(demand, demand.crop_bytes);
  const double crops_per_fetch =
      plan.fetches_blocks ? static_cast<double>(order.block_rows) * crops_per_row : 1;
  const double steps = std::min(kMostFetches, spare / fetch_bytes) * crops_per_fetch / slots;
  plan.steps_ahead = steps_in_making(demand) + static_cast<std::int64_t>(std::min(kMostSteps, steps));
  return plan;
}

}  // namespace shardwave
