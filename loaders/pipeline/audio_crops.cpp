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
          .first_slot = settings_.slots_before + settings_.slots.first,
          .size = size,
          .global_size = settings_.global_size,
          .arrays = {{"audio", Array(DType::kFloat32, shape_, pool_.take())},
                     {"audio_length", Array(DType::kInt64, {size})},
                     {"row", Array(DType::kInt64, {size})},
                     {"start_s", Array(DType::kFloat64, {size})}}};
}

AudioCrops::Crop AudioCrops::open_crop(std::uint64_t row, std::uint64_t step, std::uint64_t slot,
                                       const Storage& storage) const {
  const AudioFormat& crop = settings_.format;
  auto clip = converted(audio_.open(row, storage), {crop.sample_rate_hz, crop.channels, settings_.resampler});
  const std::int64_t frames = clip->format().frames;
  return {std::move(clip),
          {order_.crop_start(step, slot, frames, crop.frames), std::min(crop.frames, frames)}};
}

void AudioCrops::will_fill(std::int64_t step, std::uint64_t slot, const Storage& storage) const {
  const auto at = static_cast<std::uint64_t>(step);
  const Crop crop = open_crop(order_.row(at, slot), at, slot, storage);
  crop.clip->will_read(crop.frames.first, crop.frames.count);
}

void AudioCrops::will_read_row(std::uint64_t row, const Storage& storage) const {
  audio_.will_read(row, storage);
}

void AudioCrops::fill(const Batch& batch, std::int64_t place) const {
  const AudioFormat& crop = settings_.format;
  const auto step = static_cast<std::uint64_t>(batch.step);
  const auto slot = static_cast<std::uint64_t>(settings_.slots.first + place);
  const auto at = static_cast<std::size_t>(place);
  const std::uint64_t row = order_.row(step, slot);
  const Planar out{batch["audio"].values<float>().data() + (place * crop.channels * crop.frames),
                   crop.channels, crop.frames};
  naming_row(row, [&] {
    const auto [clip, frames] = open_crop(row, step, slot, storage_);
    const auto [first, length] = frames;
    clip->read(first, out.slice(0, length));
    out.slice(length, crop.frames - length).clear();
    batch["audio_length"].values<std::int64_t>()[at] = length;
    batch["row"].values<std::int64_t>()[at] = static_cast<std::int64_t>(row);
    batch["start_s"].values<double>()[at] = static_cast<double>(first) / crop.sample_rate_hz;
  });
}

}  // namespace shardwave
