#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "shardwave/dataio/arrays/to_float32.h"
#include "shardwave/dataio/columnar/list_rows.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/limits.h"

namespace shardwave::columnar {
namespace {

class NumberLists : public ArrayColumn {
 public:
  NumberLists(SetPtr set, const StoredColumn& column, const OpenOptions& options)
      : rows_(std::move(set), column, options) {
    const Json totals = rows_.scans().totals([&] { return add_up(); });
    summary_ = {.dtype = rows_.dtype(), .shape = totals.at("shape").get<Shape>()};
    unreadable_ = {totals.at("unreadable"), totals.at("first")};
  }

  std::uint64_t identity() const override { return rows_.scans().identity(); }
  bool identifies_content() const override { return rows_.scans().is_too_large_to_sample(); }
  std::uint64_t stored_bytes() const override { return rows_.scans().column().bytes; }
  RowTally unreadable() const override { return unreadable_; }
  void check_row(std::uint64_t row) const override { rows_.shape(row); }
  const ArraySummary& summary() const override { return summary_; }

  Shape shape(std::uint64_t row, const Storage& /*storage*/) const override { return rows_.shape(row); }
  Array read(std::uint64_t row, const Storage& storage) const override {
    return rows_.read(row, {}, storage);
  }
  Array read_stretch(std::uint64_t row, const StretchOrAll& stretch, const Storage& storage) const override {
    return rows_.read(row, stretch, storage);
  }
  void will_read_stretch(std::uint64_t row, const StretchOrAll& stretch,
                         const Storage& storage) const override {
    rows_.will_read(row, stretch, storage);
  }

 private:
  Json add_up() const {
    Shape common(static_cast<std::size_t>(std::ranges::count(rows_.scans().column().role.leaf, kItem)), -1);
    RowTally faulty;
    for (std::uint64_t row = 0; row < rows_.scans().set().rows(); ++row) {
      try {
        const Shape own = rows_.shape(row);
        if (row == faulty.count) common = own;
        std::ranges::transform(common, own, common.begin(),
                               [](std::int64_t a, std::int64_t b) { return a == b ? a : -1; });
      } catch (const DataError&) {
        faulty.add(row);
      }
    }
    return {{"shape", common}, {"unreadable", faulty.count}, {"first", faulty.first}};
  }

  ListRows rows_;
  ArraySummary summary_;
  RowTally unreadable_;
};

/// Of two axes, the longer is time.
std::size_t time_axis_of(const Shape& shape) { return shape.size() == 2 && shape[1] >= shape[0] ? 1 : 0; }

class SampleDecoder : public AudioDecoder {
 public:
  SampleDecoder(const ListRows& rows, std::uint64_t row, const AudioFormat& format, const Storage& storage)
      : rows_(rows),
        row_(row),
        format_(format),
        storage_(storage),
        time_axis_(time_axis_of(rows.shape(row))) {}

  AudioFormat format() const override { return format_; }

  void read(std::int64_t first, const Planar& out) override {
    const Array stored = to_float32(rows_.read(row_, Stretch{time_axis_, first, out.frames}, storage_));
    const float* samples = stored.values<float>().data();
    const float scale = rows_.dtype() == DType::kInt16 ? 1.0F / 32768 : 1;
    const std::int64_t frame_step = time_axis_ == 0 ? out.channels : 1;
    for (int c = 0; c < out.channels; ++c) {
      const float* from = samples + (time_axis_ == 0 ? c : c * out.frames);
      float* to = out.channel(c).data();
      for (std::int64_t i = 0; i < out.frames; ++i) to[i] = from[i * frame_step] * scale;
    }
    check_samples(out, first, rows_.scans().set().place(row_).file);
  }

  void will_read(std::int64_t first, std::int64_t frames) override {
    rows_.will_read(row_, Stretch{time_axis_, first, frames}, storage_);
  }

 private:
  const ListRows& rows_;
  std::uint64_t row_;
  AudioFormat format_;
  const Storage& storage_;
  std::size_t time_axis_;
};

class SampleLists : public AudioColumn {
 public:
  SampleLists(SetPtr set, const StoredColumn& column, const OpenOptions& options)
      : rows_(std::move(set), column, options),
        summary_(rows_.scans().totals([&] { return add_up(); }).at("audio")) {}

  std::uint64_t identity() const override { return rows_.scans().identity(); }
  bool identifies_content() const override { return rows_.scans().is_too_large_to_sample(); }
  std::uint64_t stored_bytes() const override { return rows_.scans().column().bytes; }
  const AudioSummary& summary() const override { return summary_; }
  CellEncoding stored_as() const override { return CellEncoding::kRaw; }

  AudioFormat format(std::uint64_t row) const override { return format_of(row); }
  std::unique_ptr<AudioDecoder> open(std::uint64_t row, const Storage& storage) const override {
    return std::make_unique<SampleDecoder>(rows_, row, format_of(row), storage);
  }

 private:
  int rate_of(std::uint64_t row) const {
    const ColumnarSet& set = rows_.scans().set();
    const std::span path(rows_.scans().column().role.rate);
    double rate_hz = 0;
    for_each_at(set.pick(row, path.first(1))[0], path.subspan(1),
                [&](const Json& value) { rate_hz = value.is_number() ? value.get<double>() : 0; });
    if (rate_hz >= 1 && rate_hz <= kMaxSampleRateHz && rate_hz == std::floor(rate_hz))
      return static_cast<int>(rate_hz);
    throw DataError(set.place(row), fmt::format("has no valid sample rate in '{}'", path.back()),
                    "fix or remove the row");
  }

  AudioFormat format_of(std::uint64_t row) const {
    const Shape shape = rows_.shape(row);
    const std::size_t time = time_axis_of(shape);
    const std::int64_t channels = shape.size() == 1 ? 1 : shape[1 - time];
    const AudioFormat found{shape[time], rate_of(row),
                            static_cast<int>(std::min<std::int64_t>(channels, kMaxChannels + 1))};
    naming_row(row, [&] { check_audio_format(found, rows_.scans().set().place(row).file); });
    return found;
  }

  Json add_up() const {
    AudioSummary sum;
    for (std::uint64_t row = 0; row < rows_.scans().set().rows(); ++row) {
      try {
        sum.add(format_of(row), name_of(rows_.dtype()));
      } catch (const DataError&) {
        sum.unreadable.add(row);
      }
    }
    return {{"audio", sum}};
  }

  ListRows rows_;
  AudioSummary summary_;
};

}  // namespace

std::unique_ptr<ArrayColumn> open_number_lists(SetPtr set, const StoredColumn& column,
                                               const OpenOptions& options) {
  return std::make_unique<NumberLists>(std::move(set), column, options);
}

std::unique_ptr<AudioColumn> open_sample_lists(SetPtr set, const StoredColumn& column,
                                               const OpenOptions& options) {
  return std::make_unique<SampleLists>(std::move(set), column, options);
}

}  // namespace shardwave::columnar
