#include "shardwave/loaders/batching/planned_crops.h"

#include <cmath>

#include "shardwave/loaders/batching/cropper.h"

namespace shardwave {

std::vector<PlannedCrop> planned_crops(const LoaderSettings& settings, const Sampler& sampler,
                                       const BatchForm* form, std::int64_t step) {
  sampler.check_step(step);
  if (sampler.changes().delivered_after(step, 0) != step) return {};
  const Sampler::Step planned = sampler.step(step);
  const auto start_of = [&](const Pick& pick) -> double {
    if (form == nullptr) return NAN;
    try {
      return Cropper(settings, *form)
          .crop_of(pick, sampler.choices().buckets[planned.bucket], *settings.options.storage)
          .start_s;
    } catch (const DataError&) {
      return NAN;
    }
  };
  std::vector<PlannedCrop> crops;
  for (std::int64_t slot = planned.slots.first; slot < planned.slots.first + planned.slots.count; ++slot) {
    PlannedCrop& crop = crops.emplace_back(PlannedCrop{.slot = planned.slots_of_earlier_nodes + slot});
    if (const std::optional<Pick> pick = sampler.pick(planned, static_cast<std::uint64_t>(slot)))
      crop = {crop.slot, static_cast<std::int64_t>(pick->source), pick->row, start_of(*pick)};
  }
  return crops;
}

}  // namespace shardwave
