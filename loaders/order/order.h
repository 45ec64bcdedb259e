#pragma once

#include <cstdint>
#include <vector>

#include "shardwave/dataio/core/random.h"

namespace shardwave {

/// Raised with any change to the rows or crops that a step gets.
inline constexpr int kOrderVersion = 1;

struct OrderSettings {
  std::uint64_t seed = 0;
  std::uint64_t rows = 0;
  std::uint64_t global_batch_size = 0;
  /// Runs of so many rows stay in one lane, and so on one node.
  std::uint64_t block_rows = 1;
  /// Rows are shuffled among so many blocks at a time.
  std::uint64_t window_blocks = 4;
  /// A row comes so many times while its window is at hand.
  std::uint64_t crops_per_row = 1;
  /// 1 where other nodes have a row fewer, so that all have the same number of steps.
  std::uint64_t surplus_rows = 0;
};

/// Settings with blocks of about 1 MiB, or smaller ones if there would be too few to mix well.
OrderSettings order_settings_for(std::uint64_t seed, std::uint64_t rows, std::uint64_t stored_bytes,
                                 std::uint64_t global_batch_size);

/// What the crop of a slot is drawn from.
inline RandomKey crop_key(std::uint64_t seed, std::uint64_t step, std::uint64_t slot) {
  return RandomKey(seed).with("crops").with(step).with(slot);
}

/// Uniform from 0 to `latest`; 0 if that is negative, as when a crop fits nowhere in its row.
inline std::int64_t start_up_to(std::int64_t latest, RandomKey key) {
  return latest <= 0 ? 0 : static_cast<std::int64_t>(key.below(static_cast<std::uint64_t>(latest) + 1));
}

/// Which row each slot of each global batch gets: a pure function, at the same cost for any step.
/// Each slot draws from a lane of the data that stays nearly the same in every epoch.
class Order {
 public:
  /// All counts in `settings` are at least 1.
  explicit Order(const OrderSettings& settings);

  const OrderSettings& settings() const { return settings_; }
  std::uint64_t steps_per_epoch() const;

  std::uint64_t row(std::uint64_t step, std::uint64_t slot) const;
  /// Any row of the window that this slot is in.
  std::uint64_t any_in_window(std::uint64_t step, std::uint64_t slot, RandomKey key) const;
  /// Any row of the slot's lane. Over all slots, each row is equally likely.
  std::uint64_t any_in_lane(std::uint64_t slot, RandomKey key) const;

  /// The rows that are fetched with a slot's row: its block, or as much of that as is in its lane.
  struct Stay {
    std::uint64_t first_row = 0;
    std::uint64_t rows = 0;
    /// None of them is drawn later in this epoch.
    std::uint64_t last_step = 0;
    /// The end of the window in which they come up in the next epoch.
    std::uint64_t next_step = 0;
  };
  Stay stay_of(std::uint64_t step, std::uint64_t slot) const;
  /// The rows that a slot may get in other epochs, but does not in this one.
  std::vector<std::uint64_t> spare_rows(std::uint64_t epoch, std::uint64_t slot) const;

 private:
  struct Lane {
    std::uint64_t first = 0;
    std::uint64_t size = 0;
    RandomKey key;
  };

  /// A lane is a partial block, whole ones, and another partial one. In its order the two partial ones go in
  /// together, between two whole ones.
  struct LaneBlocks {
    std::uint64_t head_rows = 0;
    std::uint64_t whole = 0;
    std::uint64_t loose_rows = 0;
    std::uint64_t seam = 0;
  };

  std::uint64_t rows_per_lane() const;
  std::uint64_t window_rows() const { return settings_.window_blocks * settings_.block_rows; }
  std::uint64_t edge_of(std::uint64_t lane, std::uint64_t shift) const;
  LaneBlocks blocks_of(const Lane& lane) const;
  std::uint64_t position_in(const Lane& lane, std::uint64_t step) const;
  std::uint64_t unshuffle_blocks(const Lane& lane, std::uint64_t offset) const;
  Lane lane_of(std::uint64_t epoch, std::uint64_t slot) const;
  std::uint64_t shuffle_rows(const Lane& lane, std::uint64_t position) const;
  std::uint64_t shuffle_blocks(const Lane& lane, std::uint64_t position) const;
  std::uint64_t dealt_row(std::uint64_t position) const;

  OrderSettings settings_;
  RandomKey deal_key_;
  RandomKey epochs_key_;
};

}  // namespace shardwave
