#include "shardwave/trainer/coding/rows.h"

#include <fmt/core.h>

#include <algorithm>

#include "shardwave/dataio/arrays/cast.h"
#include "shardwave/dataio/audio/convert.h"
#include "shardwave/dataio/core/error.h"
#include "shardwave/trainer/nn/arrays.h"

namespace shardwave {

ClipReader::ClipReader(const AudioColumn& audio, std::uint64_t row, int sample_rate_hz, int channels)
    : decoder_(converted(audio.open(row, local_storage()),
                         {.sample_rate = sample_rate_hz, .channels = channels})) {}

at::Tensor ClipReader::operator()(std::int64_t first, std::int64_t count) const {
  const int channels = decoder_->format().channels;
  const at::Tensor audio = at::zeros({1, channels, count}, at::kFloat);
  const Planar all{.data = audio.data_ptr<float>(), .channels = channels, .frames = count};
  const std::int64_t from = std::max<std::int64_t>(first, 0);
  const std::int64_t to = std::min(first + count, samples());
  if (from < to) decoder_->read(from, all.slice(from - first, to - from));
  return audio;
}

const ArrayColumn& column_of_frames(const Dataset& dataset, const std::string& name) {
  const auto* column = dataset.column(name).as_arrays();
  const ArraySummary* form = column == nullptr ? nullptr : &column->summary();
  if (form == nullptr || !form->dtype || !can_cast(*form->dtype, DType::kFloat32) || !form->shape ||
      form->shape->empty() || form->shape->size() > 2 || frame_width(*column) < 1) {
    throw UsageError({.file = dataset.source()},
                     fmt::format("the column '{}' does not hold a vector of one length for each frame", name),
                     "name a column of latents, codes or features, and check its time_axis");
  }
  return *column;
}

std::int64_t frame_width(const ArrayColumn& column) {
  const Shape& shape = column.summary().shape.value();
  return shape.size() == 1 ? 1 : shape[column.summary().time_axis == 0 ? 1 : 0];
}

at::Tensor read_frames(const Dataset& dataset, const std::string& name, std::uint64_t row) {
  const ArrayColumn& column = column_of_frames(dataset, name);
  const Array stored = column.read(row, local_storage());
  const Array values = cast(stored, is_floating(stored.dtype()) ? DType::kFloat32 : DType::kInt64);
  if (!all_finite(values)) {
    throw DataError({.file = dataset.source(), .row = row},
                    fmt::format("the column '{}' has a value that is not finite", name),
                    "make the row again");
  }
  const at::Tensor frames = tensor_of(values).movedim(column.summary().time_axis, 0);
  return frames.dim() == 1 ? frames.unsqueeze(1) : frames;
}

}  // namespace shardwave
