#include "shardwave/loaders/batching/batch_builder.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "shardwave/dataio/core/huge_pages.h"
#include "shardwave/loaders/batching/slot_filler.h"

namespace shardwave {

BatchBuilder::BatchBuilder(const StepPlanner& planner, const Storage& storage, Activities& activities)
    : planner_(planner), storage_(storage), activities_(activities) {
  for (const ColumnForm& column : planner.form.columns) {
    pools_.emplace_back(
        most_bytes_of(column, planner.form, planner.sampler.choices().buckets, planner.settings.ranks),
        planner.settings.options.prefetch_batches + 2);
  }
}

Batch BatchBuilder::start(std::int64_t step) const {
  const LoaderOptions& options = planner_.settings.options;
  const Sampler::Step planned = planner_.sampler.step(step);
  Batch batch{.step = step,
              .epoch = planner_.sampler.schedule().epoch_of(step),
              .first_slot = planned.slots_of_earlier_nodes + planned.slots.first,
              .size = planned.slots.count,
              .global_size = planned.bucket.size};
  const std::vector<std::int64_t> frames = planner_.padded_frames(planned, storage_);
  for (std::size_t i = 0; i < pools_.size(); ++i) {
    const ColumnForm& column = planner_.form.columns[i];
    const Shape shape = column.batch_shape(batch.size, frames[i]);
    const std::size_t bytes = array_bytes(column.dtype, shape);
    std::shared_ptr<std::byte> memory = options.allocate ? options.allocate(bytes) : nullptr;
    if (!memory) memory = column.follows_batch ? allocate_in_huge_pages(bytes) : pools_[i].take();
    batch.arrays.emplace(column.name, Array(column.dtype, shape, std::move(memory)));
  }
  add_numbers(batch);
  for (const std::string& name : planner_.fields.text_names()) batch.texts[name].resize(batch.size);
  if (planner_.settings.transforms.has_more_than_augmentations()) {
    const std::scoped_lock lock(mutex_);
    added_.insert_or_assign(step, AddedColumns(batch.size, options.views));
  }
  return batch;
}

void BatchBuilder::add_numbers(Batch& batch) const {
  const auto add = [&](const std::string& name, DType dtype, std::optional<std::int64_t> width) {
    if (batch.arrays.emplace(name, Array(dtype, width ? Shape{batch.size, *width} : Shape{batch.size}))
            .second)
      return;
    throw UsageError({}, fmt::format("a batch would have two arrays called '{}'", name),
                     "choose other columns or fields");
  };
  for (const RowFields::Number& number : planner_.form.slot_numbers)
    add(number.name, number.dtype, number.width);
  for (const RowFields::Number& field : planner_.fields.numbers()) {
    add(field.name, field.dtype, field.width);
    if (field.is_list()) add(field.name + "_length", DType::kInt64, {});
  }
  if (std::ranges::count(planner_.settings.options.number_fields, kRowFramesField) > 0)
    add(kRowFramesField, DType::kInt64, {});
}

AddedColumns* BatchBuilder::added_to(const Batch& batch) const {
  if (!planner_.settings.transforms.has_more_than_augmentations()) return nullptr;
  const std::scoped_lock lock(mutex_);
  return &added_.at(batch.step);
}

void BatchBuilder::fill(Batch& batch, std::int64_t place) const {
  const BatchPlace at{planner_, storage_, activities_, batch, added_to(batch), place};
  for (BadRow& bad : SlotFiller(at).fill()) {
    const std::scoped_lock lock(mutex_);
    const auto later = std::ranges::upper_bound(batch.bad_rows, bad.slot, {}, &BadRow::slot);
    batch.bad_rows.insert(later, std::move(bad));
  }
}

void BatchBuilder::finish(Batch& batch) const {
  AddedColumns* added = added_to(batch);
  if (added == nullptr) return;
  const LoaderOptions& options = planner_.settings.options;
  const Activities::Scope converting(activities_, Stage::kConvert);
  if (added->empty()) SlotFiller({planner_, storage_, activities_, batch, added, 0}).learn_added_columns();
  added->add_to(batch, [&](std::size_t bytes) {
    constexpr std::size_t kLeastPooled = 1U << 16U;
    if (bytes < kLeastPooled) return allocate_bytes(bytes);
    const std::shared_ptr<std::byte> memory = options.allocate ? options.allocate(bytes) : nullptr;
    return memory ? memory : pool_for_added_.take(bytes);
  });
  for (const auto& [name, dtype] : options.dtypes) {
    if (!batch.arrays.contains(name) && !added->empty())
      throw UsageError({},
                       fmt::format("{} names '{}', which the transforms do not add", option("dtypes"), name),
                       "leave it out");
  }
  const std::scoped_lock lock(mutex_);
  added_.erase(batch.step);
}

}  // namespace shardwave
