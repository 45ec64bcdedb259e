#include "shardwave/loaders/pipeline/crops.h"

#include <algorithm>

#include "shardwave/dataio/core/error.h"

namespace shardwave {

Crops::Crops(const Storage& storage, const Order& order, const CropSettings& settings)
    : storage_(storage), order_(order), settings_(settings), grid_(settings.cropped.grid) {
  for (const auto& column : settings.cropped.columns) {
    const CroppedColumn::Form& form = column->form();
    Shape shape = form.shape;
    shape.insert(shape.begin(), settings.slots.count);
    const Rate rate = form.rate.value_or(grid_);
    columns_.push_back(
        {column.get(), form.name + "_length", shape,
         rate.frames / grid_.frames * (grid_.seconds / rate.seconds),
         BufferPool(array_bytes(form.dtype, shape), static_cast<std::size_t>(settings.pooled_batches))});
  }
}

Batch Crops::start(std::int64_t step) const {
  const std::int64_t size = settings_.slots.count;
  Batch batch{.step = step,
              .epoch = step / static_cast<std::int64_t>(order_.steps_per_epoch()),
              .first_slot = settings_.slots_before + settings_.slots.first,
              .size = size,
              .global_size = settings_.global_size,
              .arrays = {{"row", Array(DType::kInt64, {size})}, {"start_s", Array(DType::kFloat64, {size})}}};
  for (const Batched& batched : columns_) {
    const CroppedColumn::Form& form = batched.column->form();
    batch.arrays.emplace(form.name, Array(form.dtype, batched.shape, batched.pool.take()));
    batch.arrays.emplace(batched.length_name, Array(DType::kInt64, {size}));
  }
  return batch;
}

Crops::Crop Crops::crop_of(std::uint64_t row, std::uint64_t step, std::uint64_t slot,
                           const Storage& storage) const {
  Crop crop;
  std::int64_t latest_start = INT64_MAX;
  for (const Batched& batched : columns_) {
    const std::int64_t stored = batched.column->frames_in(row, storage);
    const std::int64_t frames = std::min(stored, batched.column->form().frames());
    crop.frames.push_back({0, frames});
    latest_start = std::min(latest_start, (stored - frames) / batched.frames_per_point);
  }
  crop.point = order_.crop_start(step, slot, latest_start, 0);
  for (std::size_t i = 0; i < columns_.size(); ++i)
    crop.frames[i].first = crop.point * columns_[i].frames_per_point;
  return crop;
}

void Crops::will_fill(std::int64_t step, std::uint64_t slot, const Storage& storage) const {
  const std::uint64_t row = order_.row(static_cast<std::uint64_t>(step), slot);
  const Crop crop = crop_of(row, static_cast<std::uint64_t>(step), slot, storage);
  for (std::size_t i = 0; i < columns_.size(); ++i)
    columns_[i].column->will_read(row, crop.frames[i], storage);
}

void Crops::will_read_row(std::uint64_t row, const Storage& storage) const {
  for (const Batched& batched : columns_) batched.column->form().stored->will_read(row, storage);
}

void Crops::fill(const Batch& batch, std::int64_t place) const {
  const auto step = static_cast<std::uint64_t>(batch.step);
  const auto slot = static_cast<std::uint64_t>(settings_.slots.first + place);
  const auto at = static_cast<std::size_t>(place);
  const std::uint64_t row = order_.row(step, slot);
  naming_row(row, [&] {
    const Crop crop = crop_of(row, step, slot, storage_);
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      const CroppedColumn& column = *columns_[i].column;
      const std::span<std::byte> all = batch[column.form().name].bytes();
      const std::size_t size = all.size() / static_cast<std::size_t>(batch.size);
      column.read(row, crop.frames[i], storage_, all.subspan(at * size, size));
      batch[columns_[i].length_name].values<std::int64_t>()[at] = crop.frames[i].count;
    }
    batch["row"].values<std::int64_t>()[at] = static_cast<std::int64_t>(row);
    batch["start_s"].values<double>()[at] =
        static_cast<double>(crop.point * grid_.seconds) / static_cast<double>(grid_.frames);
  });
}

}  // namespace shardwave
