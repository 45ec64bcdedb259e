#include "shardwave/loaders/order/order.h"

#include <algorithm>

#include "shardwave/loaders/order/permutation.h"

namespace shardwave {
namespace {

/// The draws that are made for one lane in one epoch.
enum Draw : std::uint8_t { kSkip, kSeam, kBlocks, kWindows };

}  // namespace

OrderSettings order_settings_for(std::uint64_t seed, std::uint64_t rows, std::uint64_t stored_bytes,
                                 std::uint64_t global_batch_size) {
  constexpr std::uint64_t kBlockBytes = 1U << 20U;
  constexpr std::uint64_t kFewestBlocks = 4096;
  constexpr std::uint64_t kBlocksInAllWindows = 256;
  const std::uint64_t row_bytes = std::max<std::uint64_t>(1, stored_bytes / rows);
  return {.seed = seed,
          .rows = rows,
          .global_batch_size = global_batch_size,
          .block_rows = std::max<std::uint64_t>(1, std::min(kBlockBytes / row_bytes, rows / kFewestBlocks)),
          .window_blocks =
              std::max<std::uint64_t>(4, (kBlocksInAllWindows + global_batch_size - 1) / global_batch_size)};
}

Order::Order(const OrderSettings& settings)
    : settings_(settings),
      deal_key_(RandomKey(settings.seed).with("deal")),
      epochs_key_(RandomKey(settings.seed).with("epochs")),
      crops_key_(RandomKey(settings.seed).with("crops")) {}

std::uint64_t Order::steps_per_epoch() const {
  return std::max<std::uint64_t>(1, settings_.rows / settings_.global_batch_size);
}

std::uint64_t Order::row(std::uint64_t step, std::uint64_t slot) const {
  const std::uint64_t rows = settings_.rows;
  if (rows < settings_.global_batch_size) {
    const __uint128_t draw = (static_cast<__uint128_t>(step) * settings_.global_batch_size) + slot;
    return permute(static_cast<std::uint64_t>(draw % rows), rows,
                   epochs_key_.with(static_cast<std::uint64_t>(draw / rows)));
  }
  const Lane lane = lane_of(step / steps_per_epoch(), slot);
  std::uint64_t position = step % steps_per_epoch();
  if (lane.size > steps_per_epoch() && position >= lane.key.with(kSkip).below(lane.size)) ++position;
  return dealt_row(lane.first + shuffle_blocks(lane, shuffle_rows(lane, position)));
}

std::int64_t Order::crop_start(std::uint64_t step, std::uint64_t slot, std::int64_t row_frames,
                               std::int64_t crop_frames) const {
  if (row_frames <= crop_frames) return 0;
  return static_cast<std::int64_t>(
      crops_key_.with(step).with(slot).below(static_cast<std::uint64_t>(row_frames - crop_frames) + 1));
}

Order::Lane Order::lane_of(std::uint64_t epoch, std::uint64_t slot) const {
  const RandomKey key = epochs_key_.with(epoch);
  // The shift moves the lanes that are one row too long, and so the rows that an epoch drops.
  const std::uint64_t shift = key.below(settings_.global_batch_size);
  const auto edge = [&](std::uint64_t lane) {
    return static_cast<std::uint64_t>(((static_cast<__uint128_t>(lane) * settings_.rows) + shift) /
                                      settings_.global_batch_size);
  };
  return {.first = edge(slot), .size = edge(slot + 1) - edge(slot), .key = key.with(slot)};
}

std::uint64_t Order::shuffle_rows(const Lane& lane, std::uint64_t position) const {
  const std::uint64_t window_rows = settings_.window_blocks * settings_.block_rows;
  const std::uint64_t start = position - (position % window_rows);
  return start + permute(position - start, std::min(window_rows, lane.size - start),
                         lane.key.with(kWindows).with(start));
}

std::uint64_t Order::shuffle_blocks(const Lane& lane, std::uint64_t position) const {
  const std::uint64_t block = settings_.block_rows;
  const std::uint64_t head = std::min(lane.size, (block - (lane.first % block)) % block);
  const std::uint64_t whole_blocks = (lane.size - head) / block;
  const std::uint64_t loose_rows = lane.size - (whole_blocks * block);
  // The partial blocks at the lane's two ends go in together, between two whole ones.
  const std::uint64_t seam = lane.key.with(kSeam).below(whole_blocks + 1) * block;
  if (position >= seam + loose_rows) {
    position -= loose_rows;
  } else if (position >= seam) {
    return position - seam < head ? position - seam : position - seam + (whole_blocks * block);
  }
  return head + (permute(position / block, whole_blocks, lane.key.with(kBlocks)) * block) +
         (position % block);
}

std::uint64_t Order::dealt_row(std::uint64_t position) const {
  const std::uint64_t block = settings_.block_rows;
  const std::uint64_t whole_blocks = settings_.rows / block;
  if (position / block == whole_blocks) return position;
  return (permute(position / block, whole_blocks, deal_key_) * block) + (position % block);
}

}  // namespace shardwave
