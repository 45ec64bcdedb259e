#pragma once

#include <cstdint>

#include "shardwave/dataio/audio/convert.h"
#include "shardwave/dataio/column.h"
#include "shardwave/loaders/order/order.h"
#include "shardwave/loaders/pipeline/batch_maker.h"
#include "shardwave/loaders/pipeline/buffer_pool.h"
#include "shardwave/loaders/ranks.h"

namespace shardwave {

struct CropSettings {
  AudioFormat format;
  ResamplerKind resampler = ResamplerKind::kAuto;
  SlotRange slots;
  /// Where the order's slots lie in the global batch.
  std::int64_t slots_before = 0;
  std::int64_t global_size = 0;
  /// Batches that may exist at once without a fresh allocation.
  int pooled_batches = 0;
};

/// Makes batches of crops of one length, decoded and resampled straight into the batch's memory.
class AudioCrops : public BatchMaker {
 public:
  /// `audio` and `storage` outlive this object.
  AudioCrops(const AudioColumn& audio, const Storage& storage, const Order& order,
             const CropSettings& settings);

  Batch start(std::int64_t step) const override;
  void fill(const Batch& batch, std::int64_t place) const override;

  /// These announce to `storage` the bytes that a slot's crop, or any crop of a row, would read.
  void will_fill(std::int64_t step, std::uint64_t slot, const Storage& storage) const;
  void will_read_row(std::uint64_t row, const Storage& storage) const;

  const Order& order() const { return order_; }
  const SlotRange& slots() const { return settings_.slots; }

 private:
  struct Crop {
    std::unique_ptr<AudioDecoder> clip;
    FrameRange frames;
  };
  Crop open_crop(std::uint64_t row, std::uint64_t step, std::uint64_t slot, const Storage& storage) const;

  const AudioColumn& audio_;
  const Storage& storage_;
  Order order_;
  CropSettings settings_;
  Shape shape_;
  BufferPool pool_;
};

}  // namespace shardwave
