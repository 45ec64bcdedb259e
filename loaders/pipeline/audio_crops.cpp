#include "shardwave/loaders/pipeline/audio_crops.h"

#include <algorithm>

#include "shardwave/dataio/core/error.h"

namespace shardwave {

AudioCrops::AudioCrops(const AudioColumn& audio, const Storage& storage, const Order& order,
                       const CropSettings& settings)
    : audio_(audio),
      storage_(storage),
      order_(order),
      settings_(settings),
      shape_{settings.slots.count, settings.format.channels, settings.format.frames},
      pool_(array_bytes(DType::kFloat32, shape_), static_cast<std::size_t>(settings.pooled_batches)) {}

Batch AudioCrops::start(std::int64_t step) const {
  const std::int64_t size = settings_.slots.count;
  return {.step = step,
          .epoch = step / static_cast<std::int64_t>(order_.steps_per_epoch()),
          .first_slot = settings_.slots.first,
          .size = size,
          .global_size = static_cast<std::int64_t>(order_.settings().global_batch_size),
          .arrays = {{"audio", Array(DType::kFloat32, shape_, pool_.take())},
                     {"audio_length", Array(DType::kInt64, {size})},
                     {"row", Array(DType::kInt64, {size})},
                     {"start_s", Array(DType::kFloat64, {size})}}};
}

void AudioCrops::fill(const Batch& batch, std::int64_t place) const {
  const AudioFormat& crop = settings_.format;
  const auto step = static_cast<std::uint64_t>(batch.step);
  const auto slot = static_cast<std::uint64_t>(batch.first_slot + place);
  const auto at = static_cast<std::size_t>(place);
  const std::uint64_t row = order_.row(step, slot);
  const Planar out{batch["audio"].values<float>().data() + (place * crop.channels * crop.frames),
                   crop.channels, crop.frames};
  naming_row(row, [&] {
    const auto clip =
        converted(audio_.open(row, storage_), {crop.sample_rate_hz, crop.channels, settings_.resampler});
    const std::int64_t length = std::min(crop.frames, clip->format().frames);
    const std::int64_t first = order_.crop_start(step, slot, clip->format().frames, crop.frames);
    clip->read(first, out.slice(0, length));
    out.slice(length, crop.frames - length).clear();
    batch["audio_length"].values<std::int64_t>()[at] = length;
    batch["row"].values<std::int64_t>()[at] = static_cast<std::int64_t>(row);
    batch["start_s"].values<double>()[at] = static_cast<double>(first) / crop.sample_rate_hz;
  });
}

}  // namespace shardwave
