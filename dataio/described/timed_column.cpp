#include "shardwave/dataio/described/timed_column.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "shardwave/dataio/columns/rate.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/metas/fields.h"

namespace shardwave {
namespace {

struct Timing {
  /// For messages.
  std::string file;
  std::string column;
  std::optional<Rate> rate;
  std::optional<std::int64_t> axis;
  /// Empty where all of each row is valid.
  std::string field;
  bool field_is_seconds = false;
  std::shared_ptr<const Metas> metas;
};

Array first_frames(const Array& whole, std::size_t axis, std::int64_t frames) {
  Shape shape = whole.shape();
  const std::int64_t stored_frames = std::exchange(shape[axis], frames);
  if (frames == stored_frames) return whole;
  Array part(whole.dtype(), shape);
  const std::size_t run_bytes =
      array_bytes(whole.dtype(), Shape(shape.begin() + static_cast<std::ptrdiff_t>(axis), shape.end()));
  for (std::size_t run = 0; run * run_bytes < part.bytes().size(); ++run) {
    std::ranges::copy(whole.bytes().subspan(run * (run_bytes / frames) * stored_frames, run_bytes),
                      part.bytes().subspan(run * run_bytes).begin());
  }
  return part;
}

class TimedColumn : public ArrayColumn {
 public:
  TimedColumn(std::unique_ptr<Column> stored, Timing timing)
      : owned_(std::move(stored)),
        stored_(dynamic_cast<const ArrayColumn*>(owned_.get())),
        timing_(std::move(timing)) {
    if (stored_ == nullptr)
      refuse("is not made of arrays", "leave out its rate, time_axis, length_field and duration_field");
    summary_ = stored_->summary();
    if (timing_.rate) summary_.rate = timing_.rate;
    const std::int64_t axis = timing_.axis.value_or(summary_.time_axis);
    if (!summary_.shape || axis >= std::ssize(*summary_.shape))
      refuse(fmt::format("has rows without an axis {}", axis),
             "fix its time_axis, which counts from 0 within a row");
    summary_.time_axis = static_cast<int>(axis);
    if (timing_.field_is_seconds && !summary_.rate)
      refuse("has a duration_field but no rate", "add its rate");
    if (!timing_.field.empty()) (*summary_.shape)[axis] = -1;
  }

  std::uint64_t identity() const override {
    const Rate rate = summary_.rate.value_or(Rate{});
    return checksum(
        fmt::format("{} {} {} {} {} {}", rate.frames, rate.seconds, summary_.time_axis, timing_.field,
                    timing_.field_is_seconds, timing_.field.empty() ? 0 : timing_.metas->identity()),
        stored_->identity());
  }
  std::uint64_t stored_bytes() const override { return stored_->stored_bytes(); }
  RowTally unreadable() const override { return stored_->unreadable(); }
  void check_row(std::uint64_t row) const override { stored_->check_row(row); }
  const ArraySummary& summary() const override { return summary_; }

  Array read(std::uint64_t row, const Storage& storage) const override {
    Array whole = stored_->read(row, storage);
    if (timing_.field.empty()) return whole;
    return first_frames(whole, summary_.time_axis,
                        valid_frames(row, whole.shape().at(summary_.time_axis), storage));
  }

 private:
  [[noreturn]] void refuse(const std::string& finding, const std::string& remedy) const {
    throw DataError({.file = timing_.file}, fmt::format("the column '{}' {}", timing_.column, finding),
                    remedy);
  }

  std::int64_t valid_frames(std::uint64_t row, std::int64_t stored_frames, const Storage& storage) const {
    const Metas& metas = *timing_.metas;
    const std::optional<double> given =
        number_in(metas.pick_from(storage, row, {&timing_.field, 1})[0], timing_.field, metas, row);
    if (!given) throw DataError(metas.place(row), fmt::format("has no '{}'", timing_.field), "fill it in");
    const auto most = static_cast<double>(stored_frames);
    // A recording is often longer than the part of it that was encoded.
    const double frames =
        timing_.field_is_seconds ? std::min(std::round(*given * summary_.rate->hz()), most) : *given;
    if (*given < 0 || frames > most || frames != std::floor(frames)) {
      throw DataError(metas.place(row),
                      fmt::format("'{}' is {}, but the row has {} frames in '{}'", timing_.field, *given,
                                  stored_frames, timing_.column),
                      "fix the row; a length_field counts frames, and a duration_field seconds");
    }
    return static_cast<std::int64_t>(frames);
  }

  std::unique_ptr<Column> owned_;
  const ArrayColumn* stored_;
  Timing timing_;
  ArraySummary summary_;
};

}  // namespace

LazyColumn with_timing(LazyColumn column, const Section& section, const std::shared_ptr<const Metas>& metas) {
  Timing timing{.file = section.file(),
                .column = column.name,
                .field_is_seconds = section.has("duration_field"),
                .metas = metas};
  if (section.has("rate")) {
    const Json& rate = section.value("rate");
    timing.rate = parse_rate(rate.is_string() ? rate.get<std::string>() : to_text(rate));
    if (!timing.rate) section.refuse_value("rate", R"(write frames per second, like 25 or "44100/2048")");
  }
  if (section.has("time_axis")) timing.axis = section.integer("time_axis", 0);
  if (timing.field_is_seconds && section.has("length_field"))
    section.refuse("duration_field", "stands beside a length_field", "keep one of them");
  if (const char* key = timing.field_is_seconds ? "duration_field" : "length_field"; section.has(key))
    timing.field = section.field_of(*metas, key);
  if (!timing.rate && !timing.axis && timing.field.empty()) return column;
  return {column.name,
          [open = std::move(column.open), timing] { return std::make_unique<TimedColumn>(open(), timing); }};
}

}  // namespace shardwave
