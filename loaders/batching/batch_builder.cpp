#include "shardwave/loaders/batching/batch_builder.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "shardwave/dataio/arrays/cast.h"
#include "shardwave/dataio/arrays/finite.h"
#include "shardwave/dataio/core/huge_pages.h"
#include "shardwave/dataio/io/noting_storage.h"
#include "shardwave/loaders/batching/augment.h"
#include "shardwave/loaders/batching/computed_fields.h"
#include "shardwave/loaders/batching/padded_frames.h"

namespace shardwave {
namespace {

constexpr std::uint64_t kSilenceRedraws = 8;

DataError not_finite() {
  return {{}, "a value is NaN or infinite", "mend or exclude the row, or turn check_finite off"};
}

[[noreturn]] void throw_for_want_of_substitutes(const std::vector<BadRow>& tried, bool are_others_too_long) {
  const DataError& first = tried.at(0).fault;
  throw DataError(first.place(),
                  are_others_too_long && tried.size() < kMostBadInARow
                      ? fmt::format("{}, and no good row is short enough to take its place", first.finding())
                      : fmt::format("{}, and all {} rows that were tried in its place are bad too",
                                    first.finding(), tried.size() - 1),
                  first.remedy());
}

}  // namespace

/// Fills one place of a batch.
class BatchBuilder::Slot {
 public:
  Slot(const BatchBuilder& builder, const Batch& batch, std::int64_t place, const Bucket& bucket)
      : parts_(builder.parts_),
        options_(parts_.settings.options),
        columns_(parts_.form.columns),
        length_names_(builder.length_names_),
        cropper_(builder.cropper_),
        batch_(batch),
        place_(static_cast<std::size_t>(place)),
        bucket_(bucket) {}

  /// Returns the row's texts.
  std::vector<std::string> fill_with(const Pick& pick) const {
    const Activities::Scope decoding(parts_.activities, Stage::kDecode,
                                     parts_.settings.sources[pick.source].dataset.source(), pick.row);
    const Crop crop = fill_audio(pick);
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      if (!columns_[i].is_audio && !read_in_place(crop, i))
        put(crop, i, cropper_.read_arrays(crop, i, parts_.storage));
      set(length_names_[i], crop.frames[i].count);
    }
    set("row", static_cast<std::int64_t>(pick.row));
    set("start_s", crop.start_s);
    if (parts_.settings.sources.size() > 1) set("source", static_cast<std::int64_t>(pick.source));
    if (options_.evaluate) own_part("mask")[0] = std::byte{1};
    if (!options_.speeds.empty()) set("speed", crop.speed);
    if (options_.frames) {
      const auto first =
          std::ranges::find_if(columns_, [](const ColumnForm& column) { return column.rate.has_value(); });
      set("start_frame", crop.frames[first - columns_.begin()].first);
    }
    RowFields::Values values = parts_.fields.read(pick.source, pick.row, parts_.storage);
    for (std::size_t i = 0; i < values.numbers.size(); ++i)
      std::ranges::copy(values.numbers[i].bytes(), own_part(parts_.fields.numbers()[i].name).begin());
    if (batch_.arrays.contains(kRowFramesField))
      set(kRowFramesField, crop.row_frames.value_or(crop.frames.empty() ? 0 : crop.frames[0].count));
    return std::move(values.texts);
  }

  /// Other ranks cannot know that a row failed to decode, so the batch cannot grow for its substitute.
  bool can_take_whole(const Pick& pick) const {
    const bool has_transcript = !parts_.settings.sources[pick.source].transcript.empty();
    if (!has_transcript && !parts_.form.follows_batch()) return true;
    const Crop crop = cropper_.crop_of(pick, bucket_, parts_.storage);
    return has_room_for(crop) && !(has_transcript && crop.is_cut);
  }

  void mask() const {
    for (const auto& [name, array] : batch_.arrays) std::ranges::fill(own_part(name), std::byte{});
    set("row", std::int64_t{-1});
  }

 private:
  std::span<std::byte> own_part(std::string_view name) const {
    const std::span<std::byte> all = batch_[name].bytes();
    const std::size_t size = all.size() / static_cast<std::size_t>(batch_.size);
    return all.subspan(place_ * size, size);
  }

  template <class Value>
  void set(std::string_view name, Value value) const {
    batch_[name].values<Value>()[place_] = value;
  }

  /// With the padding.
  std::int64_t room_frames_of(const ColumnForm& column) const {
    return column.follows_batch ? batch_[column.name].shape()[column.batch_time_axis + 1]
                                : parts_.form.frames_for(column, bucket_);
  }

  bool has_room_for(const Crop& crop) const {
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      if (columns_[i].follows_batch && crop.frames[i].count > room_frames_of(columns_[i])) return false;
    }
    return true;
  }

  Crop crop_of(const Pick& pick, std::uint64_t redraw) const {
    Crop crop = cropper_.crop_of(pick, bucket_, parts_.storage, redraw);
    if (!has_room_for(crop)) throw std::logic_error("a row is longer than when its batch was planned");
    return crop;
  }

  /// Where a column's samples are decoded and augmented: in the batch itself, if it has their form.
  struct Room {
    std::size_t column = 0;
    std::optional<Array> scratch;
    Planar padded;

    Planar samples(const Crop& crop) const { return padded.slice(0, crop.frames[column].count); }
  };

  Room room_for(std::size_t index) const {
    const ColumnForm& column = columns_[index];
    const std::int64_t channels = column.shape[0];
    const std::int64_t frames = room_frames_of(column);
    Room room{.column = index};
    if (column.dtype != DType::kFloat32 || (column.batch_time_axis != column.time_axis && channels > 1))
      room.scratch.emplace(DType::kFloat32, Shape{channels, frames});
    const std::span<std::byte> bytes = room.scratch ? room.scratch->bytes() : own_part(column.name);
    room.padded = {reinterpret_cast<float*>(bytes.data()), static_cast<int>(channels), frames};
    return room;
  }

  Crop fill_audio(const Pick& pick) const {
    const ColumnForm* leading = parts_.form.leading_audio();
    if (leading == nullptr) return crop_of(pick, 0);
    std::vector<Room> rooms{room_for(static_cast<std::size_t>(leading - columns_.data()))};
    Crop crop = read_loud_crop(pick, rooms[0]);
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      if (columns_[i].is_audio && &columns_[i] != leading)
        cropper_.read_audio(crop, i, parts_.storage, rooms.emplace_back(room_for(i)).samples(crop));
    }
    if (Augmentation::is_wanted(options_)) {
      const Activities::Scope augmenting(parts_.activities, Stage::kAugment);
      const Augmentation augmentation(options_, pick.key, rooms[0].samples(crop), rate_hz());
      for (const Room& room : rooms) augmentation.apply(room.samples(crop));
    }
    for (const Room& room : rooms) {
      const std::int64_t frames = crop.frames[room.column].count;
      room.padded.slice(frames, room.padded.frames - frames).clear();
      if (room.scratch) put(crop, room.column, *room.scratch);
    }
    return crop;
  }

  /// Of crops that are all silent, the loudest.
  Crop read_loud_crop(const Pick& pick, const Room& room) const {
    const auto read = [&](std::uint64_t redraw) {
      Crop crop = crop_of(pick, redraw);
      cropper_.read_audio(crop, room.column, parts_.storage, room.samples(crop));
      return crop;
    };
    if (!options_.silence_db || columns_[room.column].follows_batch) return read(0);
    std::vector<double> levels;
    while (levels.size() <= kSilenceRedraws) {
      Crop crop = read(levels.size());
      const Activities::Scope measuring(parts_.activities, Stage::kAugment);
      const bool is_all_of_the_row = crop.frames[room.column].count < room.padded.frames;
      if (is_all_of_the_row ||
          levels.emplace_back(loudest_db(room.samples(crop), rate_hz())) >= options_.silence_db)
        return crop;
    }
    return read(static_cast<std::uint64_t>(std::ranges::max_element(levels) - levels.begin()));
  }

  int rate_hz() const { return parts_.form.audio.sample_rate.value_or(0); }

  /// False if the values must be converted or moved on their way.
  bool read_in_place(const Crop& crop, std::size_t index) const {
    const ColumnForm& column = columns_[index];
    const std::int64_t frames = crop.frames[index].count;
    const std::int64_t room_frames = room_frames_of(column);
    const bool is_padded = !column.shape.empty() && frames != room_frames;
    if (column.batch_time_axis != column.time_axis || (is_padded && column.time_axis != 0)) return false;
    const std::span<std::byte> room = own_part(column.name);
    const std::span<std::byte> values = is_padded ? room.first(room.size() / room_frames * frames) : room;
    if (!cropper_.read_arrays_into(crop, index, parts_.storage, values)) return false;
    const Activities::Scope converting(parts_.activities, Stage::kConvert);
    if (options_.check_finite && !all_finite(column.dtype, values)) throw placed(not_finite(), crop, index);
    std::ranges::fill(room.subspan(values.size()), std::byte{});
    return true;
  }

  void put(const Crop& crop, std::size_t index, const Array& stored) const {
    const Activities::Scope converting(parts_.activities, Stage::kConvert);
    const ColumnForm& column = columns_[index];
    try {
      Array values = cast(stored, column.dtype);
      if (options_.check_finite && !all_finite(values)) {
        if (all_finite(stored))
          throw DataError({}, fmt::format("a value is too large for {}", name_of(column.dtype)),
                          "choose a wider type");
        throw not_finite();
      }
      if (!column.shape.empty()) {
        values = with_axis_moved(padded(values, column.time_axis, room_frames_of(column)), column.time_axis,
                                 column.batch_time_axis);
      }
      std::ranges::copy(values.bytes(), own_part(column.name).begin());
    } catch (const DataError& error) {
      throw placed(error, crop, index);
    }
  }

  DataError placed(const DataError& error, const Crop& crop, std::size_t index) const {
    return {{.file = file_of(crop, index)},
            fmt::format("in '{}', {}", columns_[index].name, error.finding()),
            error.remedy()};
  }

  std::string file_of(const Crop& crop, std::size_t column) const {
    const NotingStorage noting(parts_.storage);
    cropper_.will_read(crop, column, noting);
    return noting.ranges().empty() ? crop.source->dataset.source() : noting.ranges().back().cell.file;
  }

  const Parts& parts_;
  const LoaderOptions& options_;
  const std::vector<ColumnForm>& columns_;
  const std::vector<std::string>& length_names_;
  const Cropper& cropper_;
  const Batch& batch_;
  std::size_t place_;
  const Bucket& bucket_;
};

BatchBuilder::BatchBuilder(const Parts& parts) : parts_(parts), cropper_(parts.settings, parts.form) {
  const int ranks = parts.settings.ranks.world_size;
  for (const ColumnForm& column : parts.form.columns) {
    std::size_t most_bytes = 0;
    for (const Bucket& bucket : parts.sampler.choices().buckets) {
      const Shape shape =
          column.batch_shape((bucket.size + ranks - 1) / ranks, parts.form.frames_for(column, bucket));
      most_bytes = std::max(most_bytes, array_bytes(column.dtype, shape));
    }
    length_names_.push_back(column.name + "_length");
    pools_.emplace_back(most_bytes, static_cast<std::size_t>(parts.settings.options.prefetch_batches) + 2);
  }
}

Batch BatchBuilder::start(std::int64_t step) const {
  const LoaderOptions& options = parts_.settings.options;
  const Sampler::Step planned = parts_.sampler.step(step);
  Batch batch{.step = step,
              .epoch = parts_.sampler.schedule().epoch_of(step),
              .first_slot = planned.slots_of_earlier_nodes + planned.slots.first,
              .size = planned.slots.count,
              .global_size = planned.global_size};
  const auto add = [&](const std::string& name, DType dtype) {
    batch.arrays.emplace(name, Array(dtype, {batch.size}));
  };
  const std::vector<std::int64_t> frames =
      padded_frames_at(planned, parts_.settings, parts_.form, parts_.sampler, parts_.storage);
  for (std::size_t i = 0; i < pools_.size(); ++i) {
    const ColumnForm& column = parts_.form.columns[i];
    const Shape shape = column.batch_shape(batch.size, frames[i]);
    const std::size_t bytes = array_bytes(column.dtype, shape);
    std::shared_ptr<std::byte> memory = options.allocate ? options.allocate(bytes) : nullptr;
    if (!memory) memory = column.follows_batch ? allocate_in_huge_pages(bytes) : pools_[i].take();
    batch.arrays.emplace(column.name, Array(column.dtype, shape, std::move(memory)));
    add(length_names_[i], DType::kInt64);
  }
  add("row", DType::kInt64);
  add("start_s", DType::kFloat64);
  if (parts_.settings.sources.size() > 1) add("source", DType::kInt64);
  if (options.evaluate) add("mask", DType::kBool);
  if (!options.speeds.empty()) add("speed", DType::kFloat64);
  if (options.frames) add("start_frame", DType::kInt64);
  if (std::ranges::count(options.number_fields, kRowFramesField) > 0) add(kRowFramesField, DType::kInt64);
  for (const RowFields::Number& field : parts_.fields.numbers()) add(field.name, field.dtype);
  const std::scoped_lock lock(mutex_);
  notes_[step].resize(static_cast<std::size_t>(batch.size));
  return batch;
}

void BatchBuilder::keep(std::int64_t step, std::int64_t place, Notes notes) const {
  if (notes.texts.empty() && notes.bad_rows.empty()) return;
  const std::scoped_lock lock(mutex_);
  notes_.at(step)[static_cast<std::size_t>(place)] = std::move(notes);
}

void BatchBuilder::fill(const Batch& batch, std::int64_t place) const {
  const LoaderOptions& options = parts_.settings.options;
  const Sampler::Step step = parts_.sampler.step(batch.step);
  const auto slot = static_cast<std::uint64_t>(step.slots.first + place);
  const Slot filler(*this, batch, place, parts_.sampler.choices().buckets[step.bucket]);
  Notes notes;
  bool has_passed_long_rows = false;
  Sampler::Candidates candidates(parts_.sampler, step, slot);
  while (const std::optional<Pick> pick = candidates.next()) {
    if (std::ranges::count(notes.bad_rows, pick->row, &BadRow::row) > 0) continue;
    try {
      if (!notes.bad_rows.empty() && !naming_row(pick->row, [&] { return filler.can_take_whole(*pick); })) {
        has_passed_long_rows = true;
        continue;
      }
      notes.texts = naming_row(pick->row, [&] { return filler.fill_with(*pick); });
      for (BadRow& bad : notes.bad_rows) bad.substitute = pick->row;
      keep(batch.step, place, std::move(notes));
      return;
    } catch (const DataError& fault) {
      if (options.on_bad_row == OnBadRow::kFail) throw;
      notes.bad_rows.push_back({batch.first_slot + place, pick->source, pick->row, std::nullopt, fault});
    }
    if (notes.bad_rows.size() == kMostBadInARow) break;
  }
  if (options.evaluate) {
    filler.mask();
    keep(batch.step, place, std::move(notes));
    return;
  }
  parts_.sampler.pick(step, slot);  // Throws if all rows are excluded.
  throw_for_want_of_substitutes(notes.bad_rows, has_passed_long_rows);
}

void BatchBuilder::finish(Batch& batch) const {
  std::unique_lock lock(mutex_);
  std::vector<Notes> places = std::move(notes_.extract(batch.step).mapped());
  lock.unlock();
  const std::vector<std::string>& names = parts_.fields.text_names();
  for (Notes& notes : places) {
    notes.texts.resize(names.size());
    for (std::size_t i = 0; i < names.size(); ++i) batch.texts[names[i]].push_back(std::move(notes.texts[i]));
    std::ranges::move(notes.bad_rows, std::back_inserter(batch.bad_rows));
  }
}

void BatchBuilder::will_fill(const Sampler::Step& step, std::uint64_t slot, const Storage& storage) const {
  const std::optional<Pick> pick = parts_.sampler.pick(step, slot);
  if (!pick) return;
  const Crop crop = cropper_.crop_of(*pick, parts_.sampler.choices().buckets[step.bucket], storage);
  for (std::size_t i = 0; i < crop.frames.size(); ++i) cropper_.will_read(crop, i, storage);
  parts_.fields.will_read(pick->source, pick->row, storage);
}

void BatchBuilder::will_read_row(std::size_t source, std::uint64_t row, const Storage& storage) const {
  const OpenSource& opened = parts_.settings.sources[source];
  try {
    for (const ColumnForm& column : parts_.form.columns)
      opened.columns[column.index].stored->will_read(row, storage);
    parts_.fields.will_read(source, row, storage);
  } catch (const DataError&) {
    return;  // The rest of its block is still wanted, and the read meets the fault in its turn.
  }
}

}  // namespace shardwave
