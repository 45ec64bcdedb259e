#include "shardwave/loaders/plan/step_plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "shardwave/dataio/core/limits.h"
#include "shardwave/dataio/core/waiting_work.h"

namespace shardwave {
namespace {

/// All ranks know the rows that indexing found bad, and so their substitutes.
std::optional<Crop> first_known_crop(Sampler::Candidates candidates, const Cropper& cropper,
                                     const Bucket& bucket, const Storage& storage) {
  while (const std::optional<Pick> pick = candidates.next()) {
    try {
      return cropper.crop_of(*pick, bucket, storage);
    } catch (const DataError&) {
      continue;  // The rank that has the slot reports it.
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::int64_t> StepPlanner::padded_frames(const Sampler::Step& step,
                                                     const Storage& storage) const {
  std::vector<std::int64_t> frames;
  frames.reserve(form.columns.size());
  for (const ColumnForm& column : form.columns) frames.push_back(form.frames_for(column, step.bucket));
  if (!form.follows_batch()) return frames;
  // Over staged shares, a node knows only its own rows.
  std::vector<std::optional<Crop>> crops(static_cast<std::size_t>(step.bucket.size / settings.node.count));
  const auto find_crop = [&](std::uint64_t turn) {
    // Each rank begins with its own rows, and so finds most of the others scanned.
    const std::uint64_t slot = (static_cast<std::uint64_t>(step.slots.first) + turn) % crops.size();
    crops[slot] = first_known_crop({sampler, step, slot}, cropper, step.bucket, storage);
  };
  if (std::ranges::all_of(settings.sources, &OpenSource::is_scanned)) {
    for (std::uint64_t turn = 0; turn < crops.size(); ++turn) find_crop(turn);
  } else {
    for_each_waiting(crops.size(), find_crop);
  }
  for (const std::optional<Crop>& crop : crops) {
    for (std::size_t i = 0; crop && i < frames.size(); ++i) {
      if (crop->frames[i].count <= frames[i]) continue;
      frames[i] = crop->frames[i].count;
      if (form.columns[i].bytes_on_a_rank(step.bucket, settings.ranks, frames[i]) <= kMaxArrayBytes) continue;
      throw UsageError(
          {.file = crop->source->dataset.source(), .row = crop->row},
          fmt::format("is so long that its batch would pass the limit of {} GiB", kMaxArrayBytes >> 30U),
          fmt::format("leave it out with {}, or set {} in place of a batch size", option("max_seconds"),
                      option("global_batch_seconds")));
    }
  }
  return frames;
}

void StepPlanner::will_fill(const Sampler::Step& step, std::uint64_t slot, const Storage& storage) const {
  const auto will_read = [&](const Crop& crop) {
    for (std::size_t i = 0; i < crop.frames.size(); ++i) cropper.will_read(crop, i, storage);
  };
  const std::optional<Pick> pick = sampler.pick(step, slot);
  if (!pick) return;
  will_read(cropper.crop_of(*pick, step.bucket, storage));
  fields.will_read(pick->source, pick->row, storage);
  for (const Sampler::Candidates& partner : sampler.partners(step, slot)) {
    if (const std::optional<Crop> crop = first_known_crop(partner, cropper, step.bucket, storage))
      will_read(*crop);
  }
}

void StepPlanner::will_read_row(std::size_t source, std::uint64_t row, const Storage& storage) const {
  try {
    for (const ColumnForm& column : form.columns)
      settings.sources[source].columns[column.index].stored->will_read(row, storage);
    fields.will_read(source, row, storage);
  } catch (const DataError&) {
    return;  // The rest of its block is still wanted, and the read meets the fault in its turn.
  }
}

std::vector<PlannedCrop> planned_crops(const LoaderSettings& settings, const Sampler& sampler,
                                       const BatchForm* form, std::int64_t step) {
  sampler.check_step(step);
  if (sampler.changes().delivered_after(step, 0) != step) return {};
  const Sampler::Step planned = sampler.step(step);
  const auto start_of = [&](const Pick& pick) -> double {
    if (form == nullptr) return NAN;
    try {
      return Cropper(settings, *form).crop_of(pick, planned.bucket, *settings.options.storage).start_s;
    } catch (const DataError&) {
      return NAN;
    }
  };
  std::vector<PlannedCrop> crops;
  for (std::int64_t slot = planned.slots.first; slot < planned.slots.first + planned.slots.count; ++slot) {
    const auto crop_of = [&](const std::optional<Pick>& pick) -> PlannedCrop {
      const std::int64_t global_slot = planned.slots_of_earlier_nodes + slot;
      if (!pick) return {.slot = global_slot};
      return {global_slot, static_cast<std::int64_t>(pick->source), pick->row, start_of(*pick)};
    };
    PlannedCrop& crop = crops.emplace_back(crop_of(sampler.pick(planned, slot)));
    for (Sampler::Candidates& partner : sampler.partners(planned, slot))
      crop.partners.push_back(crop_of(partner.next()));
  }
  return crops;
}

}  // namespace shardwave
