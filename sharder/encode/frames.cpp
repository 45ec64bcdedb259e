#include "shardwave/sharder/encode/frames.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "shardwave/dataio/arrays/array_entry.h"
#include "shardwave/dataio/arrays/cast.h"
#include "shardwave/dataio/audio/convert.h"
#include "shardwave/dataio/core/error.h"

namespace shardwave {

ClipReader::ClipReader(const AudioColumn& audio, std::uint64_t row, int sample_rate_hz, int channels)
    : decoder_(converted(audio.open(row, local_storage()),
                         {.sample_rate = sample_rate_hz, .channels = channels})) {}

Array ClipReader::read(std::int64_t first, std::int64_t count) const {
  const int channels = decoder_->format().channels;
  Array audio(DType::kFloat32, {channels, count});
  std::ranges::fill(audio.values<float>(), 0);
  const Planar all{.data = audio.values<float>().data(), .channels = channels, .frames = count};
  const std::int64_t from = std::max<std::int64_t>(first, 0);
  const std::int64_t to = std::min(first + count, samples());
  if (from < to) decoder_->read(from, all.slice(from - first, to - from));
  return audio;
}

std::vector<Array> over_clips(const Dataset& split, std::span<const std::uint64_t> rows, int sample_rate_hz,
                              int channels,
                              const std::function<std::vector<Array>(std::vector<Array>)>& run) {
  constexpr std::int64_t kSecondsAtOnce = 300;
  std::vector<Array> results;
  std::vector<Array> clips;
  for (std::int64_t samples = 0; const std::uint64_t& row : rows) {
    clips.push_back(naming_row(row, [&] {
      const ClipReader clip(split.audio(), row, sample_rate_hz, channels);
      return clip.read(0, clip.samples());
    }));
    samples += clips.back().shape()[1];
    if (&row != &rows.back() && samples < kSecondsAtOnce * sample_rate_hz) continue;
    std::ranges::move(run(std::exchange(clips, {})), std::back_inserter(results));
    samples = 0;
  }
  return results;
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

Array read_frames(const Dataset& dataset, const std::string& name, std::uint64_t row) {
  const ArrayColumn& column = column_of_frames(dataset, name);
  const Array stored = column.read(row, local_storage());
  const Array values = cast(stored, is_floating(stored.dtype()) ? DType::kFloat32 : DType::kInt64);
  if (!all_finite(values)) {
    throw DataError({.file = dataset.source(), .row = row},
                    fmt::format("the column '{}' has a value that is not finite", name),
                    "make the row again");
  }
  if (values.shape().size() == 1) return reshaped(values, {values.shape()[0], 1});
  return with_axis_moved(values, column.summary().time_axis, 0);
}

}  // namespace shardwave
