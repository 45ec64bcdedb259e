#include "shardwave/inspect/rows/row_reading.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "shardwave/dataio/arrays/cast.h"
#include "shardwave/dataio/arrays/to_float32.h"
#include "shardwave/dataio/core/random.h"

namespace shardwave {
namespace {

using Visit = std::function<void(std::span<const double>, std::size_t)>;

template <class Stored>
void visit_as(Bytes bytes, const Visit& visit) {
  std::array<double, 2048> piece;
  const std::size_t count = bytes.size() / sizeof(Stored);
  for (std::size_t first = 0; first < count; first += piece.size()) {
    const std::size_t size = std::min(piece.size(), count - first);
    for (std::size_t i = 0; i < size; ++i) {
      Stored value;
      std::memcpy(&value, &bytes[(first + i) * sizeof value], sizeof value);
      piece[i] = static_cast<double>(value);
    }
    visit(std::span(piece).first(size), first);
  }
}

}  // namespace

RowSample::RowSample(std::uint64_t rows, std::uint64_t count) : rows_(rows), count_(std::min(rows, count)) {}

std::uint64_t RowSample::operator[](std::uint64_t position) const {
  const auto start = [&](std::uint64_t run) {
    return static_cast<std::uint64_t>(static_cast<__uint128_t>(run) * rows_ / count_);
  };
  // A fixed stride could fall in step with a pattern in the data.
  return start(position) + RandomKey(position).below(start(position + 1) - start(position));
}

std::uint64_t rows_per_task(std::uint64_t rows, std::uint64_t stored_bytes) {
  const std::uint64_t row_bytes = 1 + (stored_bytes / std::max<std::uint64_t>(rows, 1));
  const std::uint64_t most = std::clamp<std::uint64_t>(rows / 64, 1, 1024);
  return std::clamp<std::uint64_t>((std::uint64_t{8} << 20U) / row_bytes, 1, most);
}

void for_each_block(const AudioColumn& audio, std::uint64_t row,
                    const std::function<void(const Planar&)>& visit) {
  const auto clip = audio.open(row, local_storage());
  const AudioFormat format = clip->format();
  const std::int64_t window = std::max(1, format.sample_rate_hz / 20);
  const std::int64_t at_once = window * std::max<std::int64_t>(1, (1 << 18) / format.channels / window);
  PlanarBuffer buffer;
  for (std::int64_t first = 0; first < format.frames; first += at_once) {
    const Planar block = buffer.view(format.channels, std::min(at_once, format.frames - first));
    clip->read(first, block);
    visit(block);
  }
}

void for_each_piece(const Array& array, const Visit& visit) {
  const DType dtype = array.dtype();
  if (is_integer(dtype)) {
    with_whole_type(dtype, [&]<class Whole>(Whole) { visit_as<Whole>(array.bytes(), visit); });
  } else if (dtype == DType::kFloat64 || dtype == DType::kComplex128) {
    visit_as<double>(array.bytes(), visit);
  } else {  // float32 holds the others exactly.
    visit_as<float>((is_complex(dtype) ? array : to_float32(array)).bytes(), visit);
  }
}

bool is_integer(DType dtype) { return dtype != DType::kBool && dtype < DType::kFloat16; }

bool is_complex(DType dtype) { return dtype == DType::kComplex64 || dtype == DType::kComplex128; }

bool holds_waveforms(const std::string& column) { return column == "waveform" || column == "audio"; }

TimeLayout::TimeLayout(const Shape& shape, const ArraySummary& column) {
  auto time = static_cast<std::size_t>(column.time_axis);
  if (!column.rate && column.shape && std::ranges::count(*column.shape, -1) == 1)
    time = static_cast<std::size_t>(std::ranges::find(*column.shape, -1) - column.shape->begin());
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    (axis < time ? before : (axis == time ? frames : after)) *= static_cast<std::size_t>(shape[axis]);
}

std::optional<double> seconds_of(const Column& column, std::uint64_t row) {
  if (const auto* audio = column.as_audio()) return audio->format(row).seconds();
  const auto* arrays = column.as_arrays();
  if (arrays == nullptr || !arrays->summary().rate) return std::nullopt;
  arrays->check_row(row);
  const TimeLayout layout(arrays->shape(row, local_storage()), arrays->summary());
  return static_cast<double>(layout.frames) / arrays->summary().rate->hz();
}

}  // namespace shardwave
