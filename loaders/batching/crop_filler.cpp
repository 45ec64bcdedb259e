#include "shardwave/loaders/batching/crop_filler.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <utility>

#include "shardwave/dataio/arrays/cast.h"
#include "shardwave/dataio/arrays/finite.h"
#include "shardwave/dataio/audio/convert/levels.h"
#include "shardwave/dataio/io/noting_storage.h"

namespace shardwave {
namespace {

constexpr std::uint64_t kSilenceRedraws = 8;

DataError not_finite() {
  return {{},
          "a value is NaN or infinite",
          fmt::format("mend or exclude the row, or pass {}", option("check_finite", "false"))};
}

template <class Value>
void store(std::span<std::byte> part, Value value) {
  std::memcpy(part.data(), &value, sizeof value);
}

/// What a transform leaves under the name of a stored column or field must still fit the batch's array.
void require_fit(const Place& place, const std::string& name, const Array& values, Shape room,
                 std::size_t time_axis, DType dtype) {
  const Shape wanted = room;
  const Shape& shape = values.shape();
  if (time_axis < std::min(room.size(), shape.size()))
    room[time_axis] = std::min(room[time_axis], shape[time_axis]);
  if (shape == room && can_cast(values.dtype(), dtype)) return;
  throw UsageError(
      place,
      fmt::format("a transform made '{}' {} ({}), which does not fit its {} ({})", name,
                  name_of(values.dtype()), fmt::join(shape, ", "), name_of(dtype), fmt::join(wanted, ", ")),
      "give the new values another name");
}

template <class Map>
auto take_from(Map& columns, const std::string& name, const Place& place) {
  auto node = columns.extract(name);
  if (node.empty())
    throw UsageError(place, fmt::format("a transform removed '{}', or changed its kind", name),
                     "give the new values another name");
  return std::move(node.mapped());
}

}  // namespace

std::span<std::byte> BatchPlace::part_of(std::string_view name) const {
  const std::span<std::byte> all = batch[name].bytes();
  const std::size_t size = all.size() / static_cast<std::size_t>(batch.size);
  return all.subspan(place * size, size);
}

std::int64_t BatchPlace::room_frames_of(const ColumnForm& column) const {
  return column.follows_batch ? batch[column.name].shape()[column.batch_time_axis + (column.views ? 2 : 1)]
                              : planner.form.frames_for(column, step.bucket);
}

bool BatchPlace::has_room_for(const Crop& crop) const {
  const std::vector<ColumnForm>& columns = planner.form.columns;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (columns[i].follows_batch && crop.frames[i].count > room_frames_of(columns[i])) return false;
  }
  return true;
}

bool CropFiller::fill(std::span<const Planar> partners) {
  read_audio();
  Example example = settings_.transforms.empty() ? Example() : audio_example();
  if (is_open_) add_arrays_and_fields(example);
  if (!settings_.transforms.empty()) {
    const Activities::Scope transforming(at_.activities, Stage::kAugment);
    try {
      settings_.transforms.apply(example, partners, pick_.key);
    } catch (const DataError& fault) {
      if (!fault.place().file.empty()) throw;
      throw DataError(row_place(), fault.finding(), fault.remedy());
    } catch (const UsageError& fault) {
      throw UsageError(row_place(), fault.finding(), fault.remedy());
    } catch (const IoError& fault) {
      throw IoError(fault.place().file.empty() ? row_place() : fault.place(), fault.finding(),
                    fault.remedy());
    }
    if (example.is_rejected) return false;
  }
  for (const Room& room : rooms_) put_audio(example, room);
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    if (!columns_[i].is_audio) put_arrays(example, i);
    store(view_part(columns_[i].length_name), crop_.frames[i].count);
  }
  put_fields(example);
  put_origin();
  if (is_open_) put_added(std::move(example));
  return true;
}

std::span<std::byte> CropFiller::view_part(std::string_view name) const {
  const std::span<std::byte> all = at_.part_of(name);
  if (!options_.views) return all;
  const std::size_t size = all.size() / static_cast<std::size_t>(*options_.views);
  return all.subspan(view_ * size, size);
}

Place CropFiller::row_place() const { return {.file = crop_.source->dataset.source(), .row = pick_.row}; }

Crop CropFiller::crop_of(std::uint64_t redraw) const {
  Crop crop = cropper_.crop_of(pick_, at_.step.bucket, at_.storage, redraw);
  for (std::size_t i = 0; pick_.is_partner && i < columns_.size(); ++i)
    crop.frames[i].count = std::min(crop.frames[i].count, at_.room_frames_of(columns_[i]));
  if (!at_.has_room_for(crop)) throw std::logic_error("a row is longer than when its batch was planned");
  return crop;
}

const CropFiller::Room& CropFiller::add_room(std::size_t column) {
  const ColumnForm& form = columns_[column];
  const std::int64_t channels = form.shape[0];
  const std::int64_t frames = at_.room_frames_of(form);
  Room& room = rooms_.emplace_back(Room{.column = column});
  if (form.dtype != DType::kFloat32 || (form.batch_time_axis != form.time_axis && channels > 1))
    room.scratch.emplace(DType::kFloat32, Shape{channels, frames});
  const std::span<std::byte> bytes = room.scratch ? room.scratch->bytes() : view_part(form.name);
  room.padded = {reinterpret_cast<float*>(bytes.data()), static_cast<int>(channels), frames};
  return room;
}

void CropFiller::read_audio() {
  const ColumnForm* leading = at_.planner.form.leading_audio();
  if (leading == nullptr) {
    crop_ = crop_of(0);
    return;
  }
  read_loud_crop(add_room(leading - columns_.data()));
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    if (columns_[i].is_audio && &columns_[i] != leading)
      cropper_.read_audio(crop_, i, at_.storage, samples_in(add_room(i)));
  }
}

/// Of crops that are all silent, the loudest.
void CropFiller::read_loud_crop(const Room& room) {
  const auto read = [&](std::uint64_t redraw) {
    crop_ = crop_of(redraw);
    cropper_.read_audio(crop_, room.column, at_.storage, samples_in(room));
  };
  if (!options_.silence_db || columns_[room.column].follows_batch) {
    read(0);
    return;
  }
  std::vector<double> levels_db;
  while (levels_db.size() <= kSilenceRedraws) {
    read(levels_db.size());
    const bool is_all_of_the_row = crop_.frames[room.column].count < room.padded.frames;
    if (is_all_of_the_row) return;
    const Activities::Scope measuring(at_.activities, Stage::kAugment);
    Levels levels({room.padded.frames, at_.planner.form.audio.sample_rate.value_or(0), room.padded.channels},
                  false);
    levels.add(room.padded);
    if (levels_db.emplace_back(levels.loudest_db()) >= options_.silence_db) return;
  }
  read(static_cast<std::uint64_t>(std::ranges::max_element(levels_db) - levels_db.begin()));
}

Example CropFiller::audio_example() const {
  Example example{.sample_rate_hz = at_.planner.form.audio.sample_rate.value_or(0),
                  .source = pick_.source,
                  .row = pick_.row,
                  .start_s = crop_.start_s};
  for (const Room& room : rooms_) example.audio.push_back({columns_[room.column].name, samples_in(room)});
  return example;
}

void CropFiller::add_arrays_and_fields(Example& example) const {
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    const ColumnForm& column = columns_[i];
    if (column.is_audio) continue;
    const Array stored = cropper_.read_arrays(crop_, i, at_.storage);
    if (options_.check_finite && !all_finite(stored)) throw placed(not_finite(), i);
    // A column may keep the memory that it gives.
    const Array own(stored.dtype(), stored.shape());
    std::ranges::copy(stored.bytes(), own.bytes().begin());
    example.arrays.emplace(
        column.name,
        Example::Values{.array = own, .time_axis = column.time_axis, .room = at_.room_frames_of(column)});
  }
  const RowFields& fields = at_.planner.fields;
  RowFields::Values values = fields.read(pick_.source, pick_.row, pick_.key, at_.storage);
  for (std::size_t i = 0; i < values.numbers.size(); ++i)
    example.arrays.emplace(fields.numbers()[i].name,
                           Example::Values{.array = values.numbers[i], .room = fields.numbers()[i].width});
  for (std::size_t i = 0; i < values.texts.size(); ++i)
    example.texts.emplace(fields.text_names()[i], std::move(values.texts[i]));
  example.fields = fields.read_for_transforms(pick_.source, pick_.row, at_.storage);
}

void CropFiller::put_audio(Example& example, const Room& room) {
  std::int64_t& frames = crop_.frames[room.column].count;
  if (is_open_) {
    const auto own = std::ranges::find(example.audio, room.padded.data,
                                       [](const Example::Audio& audio) { return audio.samples.data; });
    if (own == example.audio.end() || own->samples.frames > room.padded.frames)
      throw std::logic_error("a transform moved audio out of its room");
    frames = own->samples.frames;
    example.audio.erase(own);
  }
  room.padded.slice(frames, room.padded.frames - frames).clear();
  if (room.scratch) {
    put(room.column, *room.scratch);
  } else if (is_open_ && options_.check_finite &&
             !all_finite(DType::kFloat32, view_part(columns_[room.column].name))) {
    throw placed(not_finite(), room.column);
  }
}

void CropFiller::put_arrays(Example& example, std::size_t column) {
  const ColumnForm& form = columns_[column];
  if (!is_open_) {
    if (!read_in_place(column)) put(column, cropper_.read_arrays(crop_, column, at_.storage));
    return;
  }
  const Array values = take_from(example.arrays, form.name, row_place()).array;
  Shape room = form.shape;
  if (!room.empty()) room[form.time_axis] = at_.room_frames_of(form);
  require_fit(row_place(), form.name, values, room, form.time_axis, form.dtype);
  put(column, values);
  if (!room.empty()) crop_.frames[column].count = values.shape()[form.time_axis];
}

/// A batch has them once for each row, as they are in its first view.
void CropFiller::put_fields(Example& example) const {
  const RowFields& fields = at_.planner.fields;
  RowFields::Values values;
  if (is_open_) {
    for (const std::string& name : fields.text_names())
      values.texts.push_back(take_from(example.texts, name, row_place()));
    for (const RowFields::Number& field : fields.numbers()) {
      const Array own = take_from(example.arrays, field.name, row_place()).array;
      require_fit(row_place(), field.name, own, field.width ? Shape{*field.width} : Shape(),
                  field.is_list() ? 0 : 1, field.dtype);
      values.numbers.push_back(cast(own, field.dtype));
    }
  }
  if (view_ > 0) return;
  if (!is_open_) values = fields.read(pick_.source, pick_.row, pick_.key, at_.storage);
  for (std::size_t i = 0; i < values.numbers.size(); ++i) put_number(fields.numbers()[i], values.numbers[i]);
  for (std::size_t i = 0; i < values.texts.size(); ++i)
    at_.batch.texts.at(fields.text_names()[i])[at_.place] = std::move(values.texts[i]);
}

void CropFiller::put_number(const RowFields::Number& field, const Array& values) const {
  const std::span<std::byte> room = at_.part_of(field.name);
  if (values.bytes().size() > room.size())
    throw std::logic_error("a list is longer than when its field was scanned");
  std::fill(std::ranges::copy(values.bytes(), room.begin()).out, room.end(), std::byte{});
  if (field.is_list()) store(at_.part_of(field.name + "_length"), values.shape()[0]);
}

void CropFiller::put_origin() const {
  store(view_part("start_s"), crop_.start_s);
  if (!options_.speeds.empty()) store(view_part("speed"), crop_.speed);
  if (options_.frames) {
    const auto first =
        std::ranges::find_if(columns_, [](const ColumnForm& column) { return column.rate.has_value(); });
    store(view_part("start_frame"), crop_.frames[first - columns_.begin()].first);
  }
  if (view_ > 0) return;
  store(at_.part_of("row"), static_cast<std::int64_t>(pick_.row));
  if (settings_.sources.size() > 1) store(at_.part_of("source"), static_cast<std::int64_t>(pick_.source));
  if (options_.evaluate) store(at_.part_of("mask"), true);
  if (at_.batch.arrays.contains(kRowFramesField))
    store(at_.part_of(kRowFramesField),
          crop_.row_frames.value_or(crop_.frames.empty() ? 0 : crop_.frames[0].count));
}

void CropFiller::put_added(Example example) const {
  const Activities::Scope converting(at_.activities, Stage::kConvert);
  for (const auto& [name, samples, memory] : example.audio) {
    samples.slice(samples.frames, samples.stride - samples.frames).clear();
    example.arrays.insert_or_assign(
        name, Example::Values{
                  .array = memory.value(), .time_axis = 1, .length = samples.frames, .room = samples.stride});
  }
  AddedColumns::OfCrop added{.place = row_place(),
                             .texts = {example.texts.begin(), example.texts.end()},
                             .is_stand_in = pick_.is_partner};
  for (auto& entry : example.arrays) {
    const std::string& name = entry.first;
    Example::Values& values = entry.second;
    const DType dtype = options_.dtypes.contains(name) ? options_.dtypes.at(name) : values.array.dtype();
    if (!can_cast(values.array.dtype(), dtype)) {
      throw UsageError(row_place(),
                       fmt::format("'{}' is {}, which cannot become {}", name, name_of(values.array.dtype()),
                                   name_of(dtype)),
                       "choose a floating type, or for whole numbers another whole one");
    }
    try {
      values.array = checked_cast(values.array, dtype);
    } catch (const DataError& error) {
      throw DataError(row_place(), fmt::format("in '{}', {}", name, error.finding()), error.remedy());
    }
    if (const std::size_t axes = values.array.shape().size();
        options_.layout != Layout::kStored && axes > 1) {
      const std::size_t axis = options_.layout == Layout::kTimeFirst ? 0 : axes - 1;
      values.array = with_axis_moved(values.array, std::exchange(values.time_axis, axis), axis);
    }
    added.arrays.emplace(name, std::move(values));
  }
  at_.added->at(at_.place, view_) = std::move(added);
}

bool CropFiller::read_in_place(std::size_t column) const {
  const ColumnForm& form = columns_[column];
  const std::int64_t frames = crop_.frames[column].count;
  const std::int64_t room_frames = at_.room_frames_of(form);
  const bool is_padded = !form.shape.empty() && frames != room_frames;
  if (form.batch_time_axis != form.time_axis || (is_padded && form.time_axis != 0)) return false;
  const std::span<std::byte> room = view_part(form.name);
  const std::span<std::byte> values = is_padded ? room.first(room.size() / room_frames * frames) : room;
  if (!cropper_.read_arrays_into(crop_, column, at_.storage, values)) return false;
  const Activities::Scope converting(at_.activities, Stage::kConvert);
  if (options_.check_finite && !all_finite(form.dtype, values)) throw placed(not_finite(), column);
  std::ranges::fill(room.subspan(values.size()), std::byte{});
  return true;
}

Array CropFiller::checked_cast(const Array& stored, DType dtype) const {
  Array values = cast(stored, dtype);
  if (!options_.check_finite || all_finite(values)) return values;
  if (all_finite(stored))
    throw DataError({}, fmt::format("a value is too large for {}", name_of(dtype)), "choose a wider type");
  throw not_finite();
}

void CropFiller::put(std::size_t column, const Array& stored) const {
  const Activities::Scope converting(at_.activities, Stage::kConvert);
  const ColumnForm& form = columns_[column];
  try {
    Array values = checked_cast(stored, form.dtype);
    if (!form.shape.empty())
      values = with_axis_moved(padded(values, form.time_axis, at_.room_frames_of(form)), form.time_axis,
                               form.batch_time_axis);
    std::ranges::copy(values.bytes(), view_part(form.name).begin());
  } catch (const DataError& error) {
    throw placed(error, column);
  }
}

DataError CropFiller::placed(const DataError& error, std::size_t column) const {
  const NotingStorage noting(at_.storage);
  cropper_.will_read(cropper_.crop_of(pick_, at_.step.bucket, at_.storage), column, noting);
  return {
      {.file = noting.ranges().empty() ? crop_.source->dataset.source() : noting.ranges().back().cell.file},
      fmt::format("in '{}', {}", columns_[column].name, error.finding()),
      error.remedy()};
}

}  // namespace shardwave
