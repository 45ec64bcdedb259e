#include "shardwave/loaders/order/order.h"

#include <algorithm>

#include "shardwave/dataio/core/permutation.h"

namespace shardwave {
namespace {

/// The draws that are made for one lane in one epoch.
enum Draw : std::uint8_t { kSkip, kSeam, kBlocks, kWindows, kRepeats };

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
      epochs_key_(RandomKey(settings.seed).with("epochs")) {}

std::uint64_t Order::steps_per_epoch() const { return rows_per_lane() * settings_.crops_per_row; }

std::uint64_t Order::rows_per_lane() const {
  return std::max<std::uint64_t>(1, (settings_.rows - settings_.surplus_rows) / settings_.global_batch_size);
}

std::uint64_t Order::row(std::uint64_t step, std::uint64_t slot) const {
  const std::uint64_t rows = settings_.rows;
  if (rows < settings_.global_batch_size) {
    const __uint128_t draw = (static_cast<__uint128_t>(step) * settings_.global_batch_size) + slot;
    return permute(static_cast<std::uint64_t>(draw % rows), rows,
                   epochs_key_.with(static_cast<std::uint64_t>(draw / rows)));
  }
  const Lane lane = lane_of(step / steps_per_epoch(), slot);
  return dealt_row(lane.first + shuffle_blocks(lane, position_in(lane, step)));
}

/// Among the lane's shuffled blocks.
std::uint64_t Order::position_in(const Lane& lane, std::uint64_t step) const {
  const std::uint64_t repeats = settings_.crops_per_row;
  std::uint64_t position = step % steps_per_epoch();
  if (repeats > 1) {
    const std::uint64_t start = position / repeats / window_rows() * window_rows();
    const std::uint64_t draws = std::min(window_rows(), rows_per_lane() - start) * repeats;
    position =
        start + (permute(position - (start * repeats), draws, lane.key.with(kRepeats).with(start)) / repeats);
  }
  if (lane.size > rows_per_lane() && position >= lane.key.with(kSkip).below(lane.size)) ++position;
  return shuffle_rows(lane, position);
}

Order::Stay Order::stay_of(std::uint64_t step, std::uint64_t slot) const {
  if (settings_.rows < settings_.global_batch_size) return {row(step, slot), 1, step, step + 1};
  const std::uint64_t epoch = step / steps_per_epoch();
  const Lane lane = lane_of(epoch, slot);
  const std::uint64_t position = position_in(lane, step);
  const std::uint64_t dealt = lane.first + shuffle_blocks(lane, position);
  const std::uint64_t block_start = dealt - (dealt % settings_.block_rows);
  const std::uint64_t first = std::max(block_start, lane.first);
  const std::uint64_t end = std::min(block_start + settings_.block_rows, lane.first + lane.size);
  const auto step_of_window = [&](std::uint64_t in_epoch, std::uint64_t window) {
    return (in_epoch * steps_per_epoch()) +
           (std::min(window * window_rows(), rows_per_lane()) * settings_.crops_per_row);
  };
  const std::uint64_t last_window = (position + (end - 1 - dealt)) / window_rows();
  const Lane next = lane_of(epoch + 1, slot);
  const std::uint64_t next_offset = std::clamp(first, next.first, next.first + next.size - 1) - next.first;
  const std::uint64_t next_window = unshuffle_blocks(next, next_offset) / window_rows();
  const bool comes_once = end - first == 1 && settings_.crops_per_row == 1;
  return {.first_row = dealt_row(first),
          .rows = end - first,
          .last_step = comes_once ? step : step_of_window(epoch, last_window + 1) - 1,
          .next_step = step_of_window(epoch + 1, next_window + 1) - 1};
}

std::vector<std::uint64_t> Order::spare_rows(std::uint64_t epoch, std::uint64_t slot) const {
  if (settings_.rows < settings_.global_batch_size) return {};
  const Lane lane = lane_of(epoch, slot);
  std::vector<std::uint64_t> rows;
  if (edge_of(slot, 0) < lane.first) rows.push_back(dealt_row(lane.first - 1));
  if (edge_of(slot + 1, settings_.global_batch_size - 1) > lane.first + lane.size)
    rows.push_back(dealt_row(lane.first + lane.size));
  if (lane.size > rows_per_lane()) {
    rows.push_back(dealt_row(
        lane.first + shuffle_blocks(lane, shuffle_rows(lane, lane.key.with(kSkip).below(lane.size)))));
  }
  return rows;
}

std::uint64_t Order::any_in_window(std::uint64_t step, std::uint64_t slot, RandomKey key) const {
  if (settings_.rows < settings_.global_batch_size) return key.below(settings_.rows);
  const Lane lane = lane_of(step / steps_per_epoch(), slot);
  const std::uint64_t start = position_in(lane, step) / window_rows() * window_rows();
  return dealt_row(lane.first +
                   shuffle_blocks(lane, start + key.below(std::min(window_rows(), lane.size - start))));
}

std::uint64_t Order::any_in_lane(std::uint64_t slot, RandomKey key) const {
  return dealt_row(edge_of(slot, key.below(settings_.rows)));
}

Order::Lane Order::lane_of(std::uint64_t epoch, std::uint64_t slot) const {
  const RandomKey key = epochs_key_.with(epoch);
  // The shift moves the lanes that are one row too long, and so the rows that an epoch drops.
  const std::uint64_t shift = key.below(settings_.global_batch_size);
  const std::uint64_t first = edge_of(slot, shift);
  return {.first = first, .size = edge_of(slot + 1, shift) - first, .key = key.with(slot)};
}

std::uint64_t Order::edge_of(std::uint64_t lane, std::uint64_t shift) const {
  return static_cast<std::uint64_t>(((static_cast<__uint128_t>(lane) * settings_.rows) + shift) /
                                    settings_.global_batch_size);
}

std::uint64_t Order::shuffle_rows(const Lane& lane, std::uint64_t position) const {
  const std::uint64_t start = position - (position % window_rows());
  return start + permute(position - start, std::min(window_rows(), lane.size - start),
                         lane.key.with(kWindows).with(start));
}

Order::LaneBlocks Order::blocks_of(const Lane& lane) const {
  const std::uint64_t block = settings_.block_rows;
  const std::uint64_t head = std::min(lane.size, (block - (lane.first % block)) % block);
  const std::uint64_t whole = (lane.size - head) / block;
  return {head, whole, lane.size - (whole * block), lane.key.with(kSeam).below(whole + 1) * block};
}

std::uint64_t Order::shuffle_blocks(const Lane& lane, std::uint64_t position) const {
  const std::uint64_t block = settings_.block_rows;
  const auto [head, whole, loose_rows, seam] = blocks_of(lane);
  if (position >= seam + loose_rows) {
    position -= loose_rows;
  } else if (position >= seam) {
    return position - seam < head ? position - seam : position - seam + (whole * block);
  }
  return head + (permute(position / block, whole, lane.key.with(kBlocks)) * block) + (position % block);
}

std::uint64_t Order::unshuffle_blocks(const Lane& lane, std::uint64_t offset) const {
  const std::uint64_t block = settings_.block_rows;
  const auto [head, whole, loose_rows, seam] = blocks_of(lane);
  if (offset < head) return seam + offset;
  if (offset >= head + (whole * block)) return seam + offset - (whole * block);
  const std::uint64_t start =
      Permutation(whole, lane.key.with(kBlocks)).inverse((offset - head) / block) * block;
  return start + ((offset - head) % block) + (start >= seam ? loose_rows : 0);
}

std::uint64_t Order::dealt_row(std::uint64_t position) const {
  const std::uint64_t block = settings_.block_rows;
  const std::uint64_t whole_blocks = settings_.rows / block;
  if (position / block == whole_blocks) return position;
  return (permute(position / block, whole_blocks, deal_key_) * block) + (position % block);
}

}  // namespace shardwave
