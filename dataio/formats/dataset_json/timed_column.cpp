#include "shardwave/dataio/formats/dataset_json/timed_column.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "shardwave/dataio/columns/rate.h"
#include "shardwave/dataio/table/fields.h"
#include "shardwave/dataio/table/nested_fields.h"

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
  OpenMixture mixture;
};

class TimedColumn : public DirectArrayColumn {
 public:
  TimedColumn(std::shared_ptr<const Column> stored, Timing timing)
      : owned_(std::move(stored)), stored_(owned_->as_arrays()), timing_(std::move(timing)) {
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
    if (timing_.mixture && summary_.rate) follow(timing_.mixture());
    if (is_cut()) (*summary_.shape)[axis] = -1;
  }

  bool is_reread() const override { return mixture_ != nullptr; }

  std::uint64_t identity() const override {
    const Rate rate = summary_.rate.value_or(Rate{});
    return checksum(
        fmt::format("{} {} {} {} {} {}", rate.frames, rate.seconds, summary_.time_axis, timing_.field,
                    timing_.field_is_seconds, timing_.field.empty() ? 0 : timing_.metas->identity()),
        stored_->identity() + (mixture_ ? mixture_->identity() : 0));
  }
  std::uint64_t stored_bytes() const override { return stored_->stored_bytes(); }
  bool has_checksums() const override { return stored_->has_checksums(); }
  RowTally unreadable() const override { return stored_->unreadable(); }
  void check_row(std::uint64_t row) const override { stored_->check_row(row); }
  const ArraySummary& summary() const override { return summary_; }

  const FileTable* files() const override { return stored_->files(); }

  Shape shape(std::uint64_t row, const Storage& storage) const override {
    Shape shape = stored_->shape(row, storage);
    std::int64_t& frames = shape.at(summary_.time_axis);
    if (is_cut()) frames = part_of_row(row, frames, storage).count;
    return shape;
  }

  Array read_stretch(std::uint64_t row, const StretchOrAll& stretch, const Storage& storage) const override {
    const StretchOrAll valid = valid_stretch(row, storage);
    if (stretch && (!valid || valid->axis == stretch->axis))
      return stored_->read_stretch(row, within(valid, stretch), storage);
    return slice(stored_->read_stretch(row, valid, storage), stretch);
  }

  bool read_into(std::uint64_t row, const StretchOrAll& stretch, const Storage& storage,
                 std::span<std::byte> out) const override {
    const DirectArrayColumn* direct = stored_->as_direct();
    if (direct == nullptr) return false;
    const StretchOrAll valid = valid_stretch(row, storage);
    if (stretch && valid && valid->axis != stretch->axis) return false;
    return direct->read_into(row, within(valid, stretch), storage, out);
  }

  void will_read_stretch(std::uint64_t row, const StretchOrAll& stretch,
                         const Storage& storage) const override {
    const StretchOrAll valid = valid_stretch(row, storage);
    stored_->will_read_stretch(row, within(valid, stretch), storage);
  }

 private:
  bool is_cut() const { return !timing_.field.empty() || mixture_; }

  void follow(std::shared_ptr<const ExcerptColumn> mixture) {
    const auto seconds_of = [&](std::uint64_t row) {
      return static_cast<double>(stored_->shape(row, local_storage()).at(summary_.time_axis)) /
             summary_.rate->hz();
    };
    if (mixture && votes_for_stems(*mixture, seconds_of) > 0) mixture_ = std::move(mixture);
  }

  /// `stretch`, which counts from the start of `valid`, in the stored row.
  static StretchOrAll within(const StretchOrAll& valid, StretchOrAll stretch) {
    if (stretch && valid && valid->axis == stretch->axis) stretch->first += valid->first;
    return stretch ? stretch : valid;
  }

  StretchOrAll valid_stretch(std::uint64_t row, const Storage& storage) const {
    if (!is_cut()) return {};
    return part_of_row(row, stored_->shape(row, storage).at(summary_.time_axis), storage);
  }

  Stretch part_of_row(std::uint64_t row, std::int64_t stored_frames, const Storage& storage) const {
    Stretch part{static_cast<std::size_t>(summary_.time_axis), 0, stored_frames};
    if (mixture_) {
      const FileExcerpt excerpt = mixture_->excerpt(row);
      const double hz = summary_.rate->hz();
      if (!excerpt.is_whole() && !is_cut_already(excerpt, static_cast<double>(stored_frames) / hz)) {
        part.first = std::llround(excerpt.offset_s * hz);
        part.count = std::min<std::int64_t>(std::max(std::llround(excerpt.duration_s * hz), 1LL),
                                            stored_frames - part.first);
      }
      if (part.count < 1) {
        throw DataError(timing_.metas->place(row),
                        fmt::format("'{}' ends before the row starts", timing_.column),
                        "give the row a file that is as long as its recording, or as the row");
      }
    }
    if (!timing_.field.empty()) part.count = valid_frames(row, part.count, storage);
    return part;
  }

  [[noreturn]] void refuse(const std::string& finding, const std::string& remedy) const {
    throw DataError({.file = timing_.file}, fmt::format("the column '{}' {}", timing_.column, finding),
                    remedy);
  }

  std::int64_t valid_frames(std::uint64_t row, std::int64_t stored_frames, const Storage& storage) const {
    const Metas& metas = *timing_.metas;
    const std::optional<double> given =
        number_in(FieldPicker(metas, {timing_.field}).pick_from(storage, row)[0], timing_.field, metas, row);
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

  std::shared_ptr<const Column> owned_;
  const ArrayColumn* stored_;
  Timing timing_;
  ArraySummary summary_;
  /// Null unless the rows are cut as it is.
  std::shared_ptr<const ExcerptColumn> mixture_;
};

}  // namespace

LazyColumn with_timing(LazyColumn column, const Section& section, const std::shared_ptr<const Metas>& metas,
                       const OpenMixture& mixture) {
  Timing timing{.file = section.file(),
                .column = column.name,
                .field_is_seconds = section.has("duration_field"),
                .metas = metas,
                .mixture = mixture};
  if (section.has("rate")) {
    timing.rate = parse_rate(plain_text(section.value("rate")));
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
