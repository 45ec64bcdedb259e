#include "shardwave/inspect/rows/sound.h"

#include <algorithm>

#include "shardwave/dataio/arrays/to_float32.h"
#include "shardwave/dataio/columns/array_audio.h"
#include "shardwave/inspect/rows/row_reading.h"

namespace shardwave {

std::shared_ptr<const AudioColumn> sound_of(const Dataset& dataset, const std::string& column) {
  const Column& values = dataset.column(column);
  if (const auto* audio = values.as_audio()) return {std::shared_ptr<void>(), audio};
  const auto* arrays = values.as_arrays();
  if (arrays == nullptr || !holds_waveforms(column) || !can_be_audio(arrays->summary()) ||
      is_complex(arrays->summary().dtype.value_or(DType::kFloat32)))
    return nullptr;
  return as_audio({std::shared_ptr<void>(), arrays}, /*rows=*/0, dataset.source());
}

bool is_audible(const Dataset& dataset, const std::string& column) {
  const auto* arrays = dataset.column(column).as_arrays();
  return sound_of(dataset, column) &&
         (arrays == nullptr || arrays->summary().rate.value_or(Rate{}).hz() >= 8000);
}

Array at_full_scale(const Array& samples, const Column& column) {
  const auto* arrays = column.as_arrays();
  const DType stored =
      arrays == nullptr ? DType::kFloat32 : arrays->summary().dtype.value_or(DType::kFloat32);
  Array unscaled = to_float32(samples);
  if (stored != DType::kInt16 && stored != DType::kInt32) return unscaled;
  const float step = stored == DType::kInt16 ? 0x1p-15F : 0x1p-31F;
  Array scaled(DType::kFloat32, samples.shape());
  std::ranges::transform(unscaled.values<float>(), scaled.values<float>().begin(),
                         [&](float sample) { return sample * step; });
  return scaled;
}

}  // namespace shardwave
