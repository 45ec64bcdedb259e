#include "shardwave/dataio/table/column.h"

#include <algorithm>

namespace shardwave {

void AudioColumn::will_read(std::uint64_t row, const Storage& storage) const {
  const auto clip = open(row, storage);
  clip->will_read(0, clip->format().frames);
}

double AudioColumn::typical_seconds() const {
  const AudioSummary& known = quick_summary();
  std::uint64_t rows = 0;
  for (const auto& [rate_hz, count] : known.sample_rates_hz) rows += count;
  return known.seconds / static_cast<double>(std::max<std::uint64_t>(1, rows));
}

bool ArraySummary::has_one_shape() const { return shape && std::ranges::count(*shape, -1) == 0; }

Shape ArrayColumn::shape(std::uint64_t row, const Storage& storage) const {
  return summary().has_one_shape() ? summary().shape.value_or(Shape()) : read(row, storage).shape();
}

Array ArrayColumn::read_stretch(std::uint64_t row, const StretchOrAll& stretch,
                                const Storage& storage) const {
  return slice(read(row, storage), stretch);
}

}  // namespace shardwave
