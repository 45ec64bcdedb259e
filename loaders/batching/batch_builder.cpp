#include "shardwave/loaders/batching/batch_builder.h"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "shardwave/dataio/arrays/cast.h"
#include "shardwave/dataio/arrays/finite.h"
#include "shardwave/dataio/audio/convert/levels.h"
#include "shardwave/dataio/core/huge_pages.h"
#include "shardwave/dataio/io/noting_storage.h"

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
  Slot(const BatchBuilder& builder, Batch& batch, std::int64_t place)
      : builder_(builder), batch_(batch), place_(place) {}

  void fill() {
    const auto slot = static_cast<std::uint64_t>(step_.slots.first + place_);
    for (const Sampler::Candidates& partner : planner_.sampler.partners(step_, slot)) take_one_of(partner);
    if (take_one_of({planner_.sampler, step_, slot})) return;
    for (const auto& [name, array] : batch_.arrays) std::ranges::fill(own_part(name), std::byte{});
    set("row", std::int64_t{-1});
  }

 private:
  /// Where a column's samples are decoded and transformed: in the batch itself, if it has their form.
  struct Room {
    std::size_t column = 0;
    std::optional<Array> scratch;
    Planar padded;

    Planar samples(const Crop& crop) const { return padded.slice(0, crop.frames[column].count); }
  };

  /// False if none is good, and the slot is to be masked.
  bool take_one_of(Sampler::Candidates candidates) {
    std::vector<BadRow> tried;
    bool has_passed_long_rows = false;
    while (tried.size() < kMostBadInARow) {
      const std::optional<Pick> pick = candidates.next();
      if (!pick) break;
      if (std::ranges::count(tried, pick->row, &BadRow::row) > 0) continue;
      try {
        if (!tried.empty() && !naming_row(pick->row, [&] { return can_take_whole(*pick); })) {
          has_passed_long_rows = true;
          continue;
        }
        naming_row(pick->row, [&] { take(*pick); });
        report(std::move(tried), pick->row);
        return true;
      } catch (const DataError& fault) {
        if (options_.on_bad_row == OnBadRow::kFail) throw;
        tried.push_back({batch_.first_slot + place_, pick->source, pick->row, std::nullopt, fault});
      }
    }
    if (!candidates.may_be_masked()) throw_for_want_of_substitutes(tried, has_passed_long_rows);
    report(std::move(tried), std::nullopt);
    return false;
  }

  void report(std::vector<BadRow> tried, std::optional<std::uint64_t> substitute) const {
    for (BadRow& bad : tried) {
      bad.substitute = substitute;
      const std::scoped_lock lock(builder_.mutex_);
      batch_.bad_rows.insert(std::ranges::upper_bound(batch_.bad_rows, bad.slot, {}, &BadRow::slot), bad);
    }
  }

  /// Other ranks cannot know that a row failed to decode, so the batch cannot grow for its substitute.
  bool can_take_whole(const Pick& pick) const {
    const bool has_transcript = !settings_.sources[pick.source].transcript.empty();
    if (pick.is_partner || (!has_transcript && !form_.follows_batch())) return true;
    const Crop crop = cropper_.crop_of(pick, step_.bucket, storage_);
    return has_room_for(crop) && !(has_transcript && crop.is_cut);
  }

  void take(const Pick& pick) {
    const Activities::Scope decoding(builder_.activities_, Stage::kDecode,
                                     settings_.sources[pick.source].dataset.source(), pick.row);
    std::vector<Room> rooms;
    const Crop crop = read_audio(pick, rooms);
    Example example = settings_.transforms.empty() ? Example() : example_of(crop, rooms);
    if (pick.is_partner) {
      partners_.push_back(std::move(example));
      partner_rooms_.push_back(std::move(rooms));
      return;
    }
    if (!settings_.transforms.empty()) {
      const Activities::Scope transforming(builder_.activities_, Stage::kAugment);
      settings_.transforms.apply(example, partners_, pick.key);
    }
    for (const Room& room : rooms) {
      const std::int64_t frames = crop.frames[room.column].count;
      room.padded.slice(frames, room.padded.frames - frames).clear();
      if (room.scratch) put(crop, room.column, *room.scratch);
    }
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      if (const auto found = example.arrays.find(columns_[i].name); found != example.arrays.end()) {
        put(crop, i, found->second);
      } else if (!columns_[i].is_audio && !read_in_place(crop, i)) {
        put(crop, i, cropper_.read_arrays(crop, i, storage_));
      }
      set(columns_[i].length_name, crop.frames[i].count);
    }
    put_fields(pick, crop);
  }

  void put_fields(const Pick& pick, const Crop& crop) const {
    set("row", static_cast<std::int64_t>(pick.row));
    set("start_s", crop.start_s);
    if (settings_.sources.size() > 1) set("source", static_cast<std::int64_t>(pick.source));
    if (options_.evaluate) own_part("mask")[0] = std::byte{1};
    if (!options_.speeds.empty()) set("speed", crop.speed);
    if (options_.frames) {
      const auto first =
          std::ranges::find_if(columns_, [](const ColumnForm& column) { return column.rate.has_value(); });
      set("start_frame", crop.frames[first - columns_.begin()].first);
    }
    if (batch_.arrays.contains(kRowFramesField))
      set(kRowFramesField, crop.row_frames.value_or(crop.frames.empty() ? 0 : crop.frames[0].count));
    const RowFields& fields = planner_.fields;
    RowFields::Values values = fields.read(pick.source, pick.row, storage_);
    for (std::size_t i = 0; i < values.numbers.size(); ++i)
      std::ranges::copy(values.numbers[i].bytes(), own_part(fields.numbers()[i].name).begin());
    for (std::size_t i = 0; i < values.texts.size(); ++i)
      batch_.texts.at(fields.text_names()[i])[place_] = std::move(values.texts[i]);
  }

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
                                : form_.frames_for(column, step_.bucket);
  }

  bool has_room_for(const Crop& crop) const {
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      if (columns_[i].follows_batch && crop.frames[i].count > room_frames_of(columns_[i])) return false;
    }
    return true;
  }

  Crop crop_of(const Pick& pick, std::uint64_t redraw) const {
    Crop crop = cropper_.crop_of(pick, step_.bucket, storage_, redraw);
    for (std::size_t i = 0; pick.is_partner && i < columns_.size(); ++i)
      crop.frames[i].count = std::min(crop.frames[i].count, room_frames_of(columns_[i]));
    if (!has_room_for(crop)) throw std::logic_error("a row is longer than when its batch was planned");
    return crop;
  }

  Room room_for(std::size_t index) const {
    const ColumnForm& column = columns_[index];
    const std::int64_t channels = column.shape[0];
    const std::int64_t frames = room_frames_of(column);
    Room room{.column = index};
    // Partners need room of their own, and what a program's transforms give is checked on its way.
    if (!options_.transforms.empty() || column.dtype != DType::kFloat32 ||
        (column.batch_time_axis != column.time_axis && channels > 1))
      room.scratch.emplace(DType::kFloat32, Shape{channels, frames});
    const std::span<std::byte> bytes = room.scratch ? room.scratch->bytes() : own_part(column.name);
    room.padded = {reinterpret_cast<float*>(bytes.data()), static_cast<int>(channels), frames};
    return room;
  }

  Crop read_audio(const Pick& pick, std::vector<Room>& rooms) const {
    const ColumnForm* leading = form_.leading_audio();
    if (leading == nullptr) return crop_of(pick, 0);
    Crop crop = read_loud_crop(pick, rooms.emplace_back(room_for(leading - columns_.data())));
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      if (columns_[i].is_audio && &columns_[i] != leading)
        cropper_.read_audio(crop, i, storage_, rooms.emplace_back(room_for(i)).samples(crop));
    }
    return crop;
  }

  /// Of crops that are all silent, the loudest.
  Crop read_loud_crop(const Pick& pick, const Room& room) const {
    const auto read = [&](std::uint64_t redraw) {
      Crop crop = crop_of(pick, redraw);
      cropper_.read_audio(crop, room.column, storage_, room.samples(crop));
      return crop;
    };
    if (!options_.silence_db || columns_[room.column].follows_batch) return read(0);
    std::vector<double> levels_db;
    while (levels_db.size() <= kSilenceRedraws) {
      Crop crop = read(levels_db.size());
      const bool is_all_of_the_row = crop.frames[room.column].count < room.padded.frames;
      if (is_all_of_the_row) return crop;
      const Activities::Scope measuring(builder_.activities_, Stage::kAugment);
      Levels levels({room.padded.frames, form_.audio.sample_rate.value_or(0), room.padded.channels}, false);
      levels.add(room.padded);
      if (levels_db.emplace_back(levels.loudest_db()) >= options_.silence_db) return crop;
    }
    return read(static_cast<std::uint64_t>(std::ranges::max_element(levels_db) - levels_db.begin()));
  }

  Example example_of(const Crop& crop, std::span<const Room> rooms) const {
    Example example{.sample_rate_hz = form_.audio.sample_rate.value_or(0)};
    for (const Room& room : rooms) example.audio.push_back({columns_[room.column].name, room.samples(crop)});
    // The augmentations change only audio, so beside them arrays still go straight into the batch.
    for (std::size_t i = 0; i < columns_.size() && !options_.transforms.empty(); ++i) {
      if (columns_[i].is_audio) continue;
      const Array stored = cropper_.read_arrays(crop, i, storage_);
      if (options_.check_finite && !all_finite(stored)) throw placed(not_finite(), crop, i);
      // A column may keep the memory that it gives.
      const Array own(stored.dtype(), stored.shape());
      std::ranges::copy(stored.bytes(), own.bytes().begin());
      example.arrays.emplace(columns_[i].name, own);
    }
    return example;
  }

  /// False if the values must be converted or moved on their way.
  bool read_in_place(const Crop& crop, std::size_t index) const {
    const ColumnForm& column = columns_[index];
    const std::int64_t frames = crop.frames[index].count;
    const std::int64_t room_frames = room_frames_of(column);
    const bool is_padded = !column.shape.empty() && frames != room_frames;
    if (column.batch_time_axis != column.time_axis || (is_padded && column.time_axis != 0)) return false;
    const std::span<std::byte> room = own_part(column.name);
    const std::span<std::byte> values = is_padded ? room.first(room.size() / room_frames * frames) : room;
    if (!cropper_.read_arrays_into(crop, index, storage_, values)) return false;
    const Activities::Scope converting(builder_.activities_, Stage::kConvert);
    if (options_.check_finite && !all_finite(column.dtype, values)) throw placed(not_finite(), crop, index);
    std::ranges::fill(room.subspan(values.size()), std::byte{});
    return true;
  }

  void put(const Crop& crop, std::size_t index, const Array& stored) const {
    const Activities::Scope converting(builder_.activities_, Stage::kConvert);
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

  /// Names the column, and the file that holds it.
  DataError placed(const DataError& error, const Crop& crop, std::size_t index) const {
    const NotingStorage noting(storage_);
    cropper_.will_read(crop, index, noting);
    return {
        {.file = noting.ranges().empty() ? crop.source->dataset.source() : noting.ranges().back().cell.file},
        fmt::format("in '{}', {}", columns_[index].name, error.finding()),
        error.remedy()};
  }

  const BatchBuilder& builder_;
  Batch& batch_;
  std::int64_t place_;
  const Storage& storage_ = builder_.storage_;
  const StepPlanner& planner_ = builder_.planner_;
  const Cropper& cropper_ = planner_.cropper;
  const LoaderSettings& settings_ = planner_.settings;
  const LoaderOptions& options_ = settings_.options;
  const BatchForm& form_ = planner_.form;
  const std::vector<ColumnForm>& columns_ = form_.columns;
  Sampler::Step step_ = planner_.sampler.step(batch_.step);
  std::vector<Example> partners_;
  /// They hold the partners' samples.
  std::vector<std::vector<Room>> partner_rooms_;
};

BatchBuilder::BatchBuilder(const StepPlanner& planner, const Storage& storage, Activities& activities)
    : planner_(planner), storage_(storage), activities_(activities) {
  for (const ColumnForm& column : planner.form.columns) {
    pools_.emplace_back(
        most_bytes_of(column, planner.form, planner.sampler.choices().buckets, planner.settings.ranks),
        planner.settings.options.prefetch_batches + 2);
  }
}

Batch BatchBuilder::start(std::int64_t step) const {
  const LoaderOptions& options = planner_.settings.options;
  const Sampler::Step planned = planner_.sampler.step(step);
  Batch batch{.step = step,
              .epoch = planner_.sampler.schedule().epoch_of(step),
              .first_slot = planned.slots_of_earlier_nodes + planned.slots.first,
              .size = planned.slots.count,
              .global_size = planned.bucket.size};
  const std::vector<std::int64_t> frames = planner_.padded_frames(planned, storage_);
  for (std::size_t i = 0; i < pools_.size(); ++i) {
    const ColumnForm& column = planner_.form.columns[i];
    const Shape shape = column.batch_shape(batch.size, frames[i]);
    const std::size_t bytes = array_bytes(column.dtype, shape);
    std::shared_ptr<std::byte> memory = options.allocate ? options.allocate(bytes) : nullptr;
    if (!memory) memory = column.follows_batch ? allocate_in_huge_pages(bytes) : pools_[i].take();
    batch.arrays.emplace(column.name, Array(column.dtype, shape, std::move(memory)));
  }
  for (const auto* numbers : {&planner_.form.slot_numbers, &planner_.fields.numbers()}) {
    for (const auto& [name, dtype] : *numbers) batch.arrays.emplace(name, Array(dtype, {batch.size}));
  }
  if (std::ranges::count(options.number_fields, kRowFramesField) > 0)
    batch.arrays.emplace(kRowFramesField, Array(DType::kInt64, {batch.size}));
  for (const std::string& name : planner_.fields.text_names()) batch.texts[name].resize(batch.size);
  return batch;
}

void BatchBuilder::fill(Batch& batch, std::int64_t place) const { Slot(*this, batch, place).fill(); }

}  // namespace shardwave
