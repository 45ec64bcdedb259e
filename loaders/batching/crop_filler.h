#pragma once

#include <optional>
#include <span>
#include <vector>

#include "shardwave/loaders/batching/added_columns.h"
#include "shardwave/loaders/fetch/activities.h"
#include "shardwave/loaders/plan/step_plan.h"

namespace shardwave {

/// One place of a batch in the making, and all that it takes to fill it.
struct BatchPlace {
  const StepPlanner& planner;
  const Storage& storage;
  Activities& activities;
  Batch& batch;
  /// Null if no transform can add any.
  AddedColumns* added;
  std::int64_t place;
  Sampler::Step step = planner.sampler.step(batch.step);

  /// This place's part of one of the batch's arrays, with all its views.
  std::span<std::byte> part_of(std::string_view name) const;
  /// With the padding.
  std::int64_t room_frames_of(const ColumnForm& column) const;
  bool has_room_for(const Crop& crop) const;
};

/// Reads one crop of a row into its place in a batch, and transforms and converts it on the way.
class CropFiller {
 public:
  /// `pick` is that view's. One that is a partner only stands in, and is cut to fit.
  CropFiller(const BatchPlace& at, const Pick& pick, int view) : at_(at), pick_(pick), view_(view) {}

  /// False if a transform rejects it. Throws DataError if the row is bad.
  bool fill(std::span<const Planar> partners);

 private:
  /// Where a column's samples are decoded and transformed: in the batch itself, if it has their form.
  struct Room {
    std::size_t column = 0;
    std::optional<Array> scratch;
    Planar padded;
  };

  Crop crop_of(std::uint64_t redraw) const;
  const Room& add_room(std::size_t column);
  Planar samples_in(const Room& room) const { return room.padded.slice(0, crop_.frames[room.column].count); }
  void read_audio();
  void read_loud_crop(const Room& room);

  Example audio_example() const;
  void add_arrays_and_fields(Example& example) const;
  /// These move what they use out of the example, which leaves what the transforms have added.
  void put_audio(Example& example, const Room& room);
  void put_arrays(Example& example, std::size_t column);
  void put_fields(Example& example) const;
  void put_added(Example example) const;
  void put_origin() const;

  /// False if the values must be converted or moved on their way.
  bool read_in_place(std::size_t column) const;
  void put(std::size_t column, const Array& stored) const;
  void put_number(const RowFields::Number& field, const Array& values) const;
  /// Throws DataError for values that are not finite.
  Array checked_cast(const Array& stored, DType dtype) const;
  /// Names the column, and the file that holds it.
  DataError placed(const DataError& error, std::size_t column) const;

  std::span<std::byte> view_part(std::string_view name) const;
  Place row_place() const;

  const BatchPlace& at_;
  const Pick& pick_;
  int view_;
  const Cropper& cropper_ = at_.planner.cropper;
  const LoaderSettings& settings_ = at_.planner.settings;
  const LoaderOptions& options_ = settings_.options;
  const std::vector<ColumnForm>& columns_ = at_.planner.form.columns;
  /// Arrays and fields then pass through the example.
  bool is_open_ = settings_.transforms.has_more_than_augmentations();
  Crop crop_;
  std::vector<Room> rooms_;
};

}  // namespace shardwave
