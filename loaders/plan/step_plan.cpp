#include "shardwave/loaders/plan/step_plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "shardwave/dataio/core/limits.h"
#include "shardwave/dataio/core/waiting_work.h"
#include "shardwave/loaders/plan/partner_clip.h"

namespace shardwave {
namespace {

/// All ranks know the rows that indexing found bad, and so their substitutes.
template <class Make>
auto first_known(Sampler::Candidates candidates, const Make& make)
    -> std::optional<std::invoke_result_t<Make, Pick>> {
  while (const std::optional<Pick> pick = candidates.next()) {
    try {
      return make(*pick);
    } catch (const DataError&) {
      continue;  // The rank that has the slot reports it.
    }
  }
  return std::nullopt;
}

/// NaN for a row that is known to be bad.
template <class Start>
double start_if_known(const Start& start) {
  try {
    return start();
  } catch (const DataError&) {
    return NAN;
  }
}

PlannedCrop planned_crop(const LoaderSettings& settings, const Sampler& sampler, const BatchForm* form,
                         const Sampler::Step& step, std::int64_t slot) {
  const Storage& storage = *settings.options.storage;
  const auto named = [&](const Pick& pick) -> PlannedCrop {
    return {step.slots_of_earlier_nodes + slot, static_cast<std::int64_t>(pick.source), pick.row, NAN};
  };
  const std::optional<Pick> pick = sampler.pick(step, slot);
  if (!pick) return {.slot = step.slots_of_earlier_nodes + slot};
  PlannedCrop crop = named(*pick);
  for (int view = 0; form != nullptr && view < settings.options.views.value_or(1); ++view) {
    const double start_s = start_if_known(
        [&] { return Cropper(settings, *form).crop_of(pick->for_view(view), step.bucket, storage).start_s; });
    if (view == 0) crop.start_s = start_s;
    if (settings.options.views) crop.view_starts_s.push_back(start_s);
  }
  for (Sampler::PartnerDraw& draw : sampler.partners(step, slot)) {
    const Pick partner = draw.candidates.next().value();
    PlannedCrop& planned = crop.partners.emplace_back(named(partner));
    if (form == nullptr) continue;
    const std::int64_t frames = partner_frames({settings, *form}, sampler, step, slot, draw.view, storage);
    planned.start_s =
        start_if_known([&] { return PartnerClip(settings, *form, draw.partner, partner, frames).start_s(); });
  }
  return crop;
}

}  // namespace

std::int64_t partner_frames(const Cropper& cropper, const Sampler& sampler, const Sampler::Step& step,
                            std::uint64_t slot, int view, const Storage& storage) {
  const ColumnForm* leading = cropper.form().leading_audio();
  if (leading == nullptr)
    throw UsageError({}, "a transform has partners, but none of the columns is audio", "leave it out");
  const std::optional<Crop> crop = first_known({sampler, step, slot}, [&](const Pick& pick) {
    return cropper.crop_of(pick.for_view(view), step.bucket, storage);
  });
  return crop ? crop->frames[leading - cropper.form().columns.data()].count : 1;
}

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
    crops[slot] = first_known({sampler, step, slot},
                              [&](const Pick& pick) { return cropper.crop_of(pick, step.bucket, storage); });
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
  const std::optional<Pick> pick = sampler.pick(step, slot);
  if (!pick) return;
  for (int view = 0; view < settings.options.views.value_or(1); ++view) {
    const Crop crop = cropper.crop_of(pick->for_view(view), step.bucket, storage);
    for (std::size_t i = 0; i < crop.frames.size(); ++i) cropper.will_read(crop, i, storage);
  }
  fields.will_read(pick->source, pick->row, storage);
  for (const Sampler::PartnerDraw& draw : sampler.partners(step, slot)) {
    const std::int64_t frames = partner_frames(cropper, sampler, step, slot, draw.view, storage);
    const auto clip_of = [&](const Pick& partner) {
      return PartnerClip(settings, form, draw.partner, partner, frames);
    };
    if (const std::optional<PartnerClip> clip = first_known(draw.candidates, clip_of))
      clip->will_read(storage);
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
  std::vector<PlannedCrop> crops;
  crops.reserve(static_cast<std::size_t>(planned.slots.count));
  for (std::int64_t slot = planned.slots.first; slot < planned.slots.first + planned.slots.count; ++slot)
    crops.push_back(planned_crop(settings, sampler, form, planned, slot));
  return crops;
}

}  // namespace shardwave
