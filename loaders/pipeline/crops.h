#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "shardwave/loaders/order/order.h"
#include "shardwave/loaders/pipeline/batch_maker.h"
#include "shardwave/loaders/pipeline/buffer_pool.h"
#include "shardwave/loaders/pipeline/cropped_column.h"
#include "shardwave/loaders/ranks.h"

namespace shardwave {

struct CropSettings {
  CroppedColumns cropped;
  SlotRange slots;
  /// Where the order's slots lie in the global batch.
  std::int64_t slots_before = 0;
  std::int64_t global_size = 0;
  /// Batches that may exist at once without a fresh allocation.
  int pooled_batches = 0;
};

/// Makes batches of crops of one length, which start at the same time in all columns.
class Crops : public BatchMaker {
 public:
  /// `storage` outlives this object.
  Crops(const Storage& storage, const Order& order, const CropSettings& settings);

  Batch start(std::int64_t step) const override;
  void fill(const Batch& batch, std::int64_t place) const override;

  /// These announce to `storage` the bytes that a slot's crop, or any crop of a row, would read.
  void will_fill(std::int64_t step, std::uint64_t slot, const Storage& storage) const;
  void will_read_row(std::uint64_t row, const Storage& storage) const;

  const Order& order() const { return order_; }
  const SlotRange& slots() const { return settings_.slots; }

 private:
  struct Batched {
    const CroppedColumn* column = nullptr;
    std::string length_name;
    Shape shape;
    /// From one point of the grid to the next.
    std::int64_t frames_per_point = 1;
    BufferPool pool;
  };
  struct Crop {
    std::int64_t point = 0;
    /// For each column.
    std::vector<FrameRange> frames;
  };
  Crop crop_of(std::uint64_t row, std::uint64_t step, std::uint64_t slot, const Storage& storage) const;

  const Storage& storage_;
  Order order_;
  CropSettings settings_;
  Rate grid_;
  std::vector<Batched> columns_;
};

}  // namespace shardwave
