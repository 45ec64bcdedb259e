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

 private:
  const AudioColumn& audio_;
  const Storage& storage_;
  Order order_;
  CropSettings settings_;
  Shape shape_;
  BufferPool pool_;
};

}  // namespace shardwave
