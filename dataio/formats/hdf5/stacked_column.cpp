#include "shardwave/dataio/formats/hdf5/stacked_column.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "shardwave/dataio/arrays/array_entry.h"
#include "shardwave/dataio/columns/rate.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/hdf5/array_table.h"

namespace shardwave {
namespace {

class StackedColumn : public DirectArrayColumn {
 public:
  StackedColumn(const StackedArray& stacked, const Hdf5Index& index)
      : table_(index),
        stored_shape_(index.index->summary().at("shape").get<Shape>()),
        channels_last_(stacked.channels_last),
        rows_(std::min(stored_rows(), stacked.max_rows.value_or(stored_rows()))) {
    Shape shape(stored_shape_.begin() + 1, stored_shape_.end());
    bytes_in_file(table_.dtype(0), shape, stacked.path);
    summary_.dtype = table_.dtype(0);
    if (stacked.as_waveforms) {
      check_waveform_axes(stacked);
      if (channels_last_) std::ranges::reverse(shape);
      if (shape.size() == 1) shape.insert(shape.begin(), 1);
      summary_.rate = rate_from_hz(index.index->summary().at("rate_hz"));
      summary_.time_axis = 1;
    }
    summary_.shape = std::move(shape);
  }

  std::uint64_t stored_rows() const { return stored_shape_[0]; }

  std::uint64_t identity() const override {
    return checksum(fmt::format("{} {} {}", rows_, channels_last_, fmt::join(*summary_.shape, " ")),
                    table_.identity());
  }
  std::uint64_t stored_bytes() const override {
    return static_cast<__uint128_t>(table_.stored_bytes()) * rows_ /
           std::max<std::uint64_t>(stored_rows(), 1);
  }
  const ArraySummary& summary() const override { return summary_; }

  Array read_stretch(std::uint64_t row, const StretchOrAll& stretch, const Storage& storage) const override {
    Shape shape = *summary_.shape;
    if (stretch) shape[stretch->axis] = stretch->count;
    const Array values = table_.read(0, box_of(row, stretch), storage);
    return reshaped(channels_last_ ? transposed(values) : values, std::move(shape));
  }

  bool read_into(std::uint64_t row, const StretchOrAll& stretch, const Storage& storage,
                 std::span<std::byte> out) const override {
    if (!channels_last_) table_.read_into(0, box_of(row, stretch), storage, out);
    return !channels_last_;
  }

  void will_read_stretch(std::uint64_t row, const StretchOrAll& stretch,
                         const Storage& storage) const override {
    table_.will_read(0, box_of(row, stretch), storage);
  }

 private:
  Box box_of(std::uint64_t row, const StretchOrAll& stretch) const {
    Box box{.start = Shape(stored_shape_.size()), .count = stored_shape_};
    if (stretch) {
      // Counted from the end, since a waveform may have gained an axis in front.
      const std::size_t from_end = summary_.shape->size() - stretch->axis;
      const std::size_t axis = channels_last_ ? from_end : stored_shape_.size() - from_end;
      box.start[axis] = stretch->first;
      box.count[axis] = stretch->count;
    }
    box.start[0] = static_cast<std::int64_t>(row);
    box.count[0] = 1;
    return box;
  }

  void check_waveform_axes(const StackedArray& stacked) const {
    const std::string finding =
        fmt::format("'{}' has the shape ({})", excerpt(stacked.key), fmt::join(stored_shape_, ", "));
    if (stored_shape_.size() != 2 && stored_shape_.size() != 3) {
      throw DataError({.file = stacked.path},
                      finding + ", but waveforms are (rows, channels, frames) or (rows, frames)",
                      fmt::format("choose another with {}, or make it a column in a dataset.json",
                                  option("dataset_key")));
    }
    if (channels_last_ && stored_shape_.size() == 2)
      throw UsageError({.file = stacked.path}, finding + ", with no axis for channels",
                       "leave out " + option("channels_last"));
  }

  ArrayTable table_;
  Shape stored_shape_;
  bool channels_last_;
  std::uint64_t rows_;
  ArraySummary summary_;
};

}  // namespace

std::optional<double> stated_rate_hz(const Hdf5File& file, const std::string& key) {
  for (const std::string& holder : {key, std::string("/")}) {
    for (const char* name : {"sample_rate", "sampling_rate"}) {
      if (const std::optional<double> hz = file.number(holder, name); hz && rate_from_hz(*hz)) return hz;
    }
  }
  return std::nullopt;
}

CountedColumn open_stacked_column(const StackedArray& stacked, const OpenOptions& options) {
  const auto build = [&](const Hdf5File& file, std::uint64_t file_bytes, IndexWriter& writer) {
    const Hdf5Array array = file.describe(stacked.key);
    ArrayTableWriter table(writer, file, file_bytes);
    table.add(array, /*by_row=*/true);
    return Json{{"arrays", table.summary()},
                {"shape", array.shape},
                {"rate_hz", stated_rate_hz(file, stacked.key).value_or(0)}};
  };
  const auto column = std::make_shared<StackedColumn>(
      stacked, open_hdf5_index(stacked.path, "stacked " + stacked.key, 0, build, options));
  if (stacked.as_waveforms && !stacked.channels_last)
    warn_if_transposed(column->summary(), stacked.path, options.observer);
  return {.column = column, .rows = column->stored_rows()};
}

void warn_if_transposed(const ArraySummary& waveforms, const std::string& path, const Observer& observer) {
  const Shape shape = waveforms.shape.value_or(Shape{0, 0});
  if (shape[1] <= 0 || shape[0] <= shape[1]) return;
  observer.warn(
      fmt::format("{}: its rows are taken as {} channels of {} frames; if it is the other way round, pass {}",
                  path, shape[0], shape[1], spelled(option("channels_last", "true"))));
}

}  // namespace shardwave
