#include "shardwave/inspect/rows/row_view.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "shardwave/dataio/columns/naming_file.h"
#include "shardwave/inspect/rows/row_reading.h"
#include "shardwave/inspect/rows/sound.h"

namespace shardwave {
namespace {

void check_view(const Dataset& dataset, std::uint64_t row, const ViewOptions& view) {
  view.audio.check();
  if (row < dataset.rows()) return;
  throw UsageError(
      {.file = dataset.source()}, fmt::format("has no row {}", row),
      fmt::format("the split '{}' has {} rows, which count from 0", dataset.split(), dataset.rows()));
}

FrameRange stretch_of(std::int64_t frames, double rate_hz, const ViewOptions& view, const Place& place) {
  const double first = std::round(view.offset_s.value_or(0) * rate_hz);
  const double left = static_cast<double>(frames) - first;
  if (view.offset_s && !(first >= 0 && left > 0)) {
    throw UsageError(place,
                     fmt::format("the offset of {} s lies outside the row, which lasts {:.6g} s",
                                 *view.offset_s, static_cast<double>(frames) / rate_hz),
                     "choose another " + option("offset"));
  }
  const double count = view.seconds ? std::min(std::round(*view.seconds * rate_hz), left) : left;
  if (view.seconds && !(count >= 1)) {
    throw UsageError(place, fmt::format("{} seconds hold no frame", *view.seconds),
                     "raise " + option("seconds"));
  }
  return {static_cast<std::int64_t>(first), static_cast<std::int64_t>(count)};
}

ColumnValue read_audio(const AudioColumn& audio, std::uint64_t row, const ViewOptions& view,
                       const Place& place) {
  const auto clip = converted(audio.open(row, local_storage()), view.audio);
  const AudioFormat format = clip->format();
  const FrameRange stretch = stretch_of(format.frames, format.sample_rate_hz, view, place);
  const Array samples(DType::kFloat32, {format.channels, stretch.count});
  naming_file(audio, row, place.file, [&] {
    clip->read(stretch.first, {samples.values<float>().data(), format.channels, stretch.count});
  });
  return {.array = samples, .sample_rate_hz = format.sample_rate_hz};
}

Array read_array(const ArrayColumn& column, std::uint64_t row, const Storage& storage,
                 const ViewOptions& view, const Place& place) {
  if (!view.crops()) return column.read(row, storage);
  const Shape shape = column.shape(row, storage);
  const ArraySummary& summary = column.summary();
  const auto axis = static_cast<std::size_t>(summary.time_axis);
  if (!summary.rate || axis >= shape.size()) {
    throw UsageError(place, "the column has no rate, so seconds mean nothing in it",
                     fmt::format("give it a rate in a dataset.json, or leave out {} and {}", option("offset"),
                                 option("seconds")));
  }
  const FrameRange frames = stretch_of(shape[axis], summary.rate->hz(), view, place);
  return column.read_stretch(row, Stretch{axis, frames.first, frames.count}, storage);
}

/// As in the loader, a waveform becomes audio once a form of audio is asked for.
std::shared_ptr<const AudioColumn> audio_in_view(const Dataset& dataset, const std::string& column,
                                                 const ViewOptions& view) {
  const bool is_array = dataset.column(column).as_arrays() != nullptr;
  return is_array && !view.changes_form() ? nullptr : sound_of(dataset, column);
}

[[noreturn]] void refuse_form(const Place& place, const std::string& finding) {
  throw UsageError(
      place, finding,
      fmt::format("leave out {}, {} and {}", option("sample_rate"), option("channels"), option("resampler")));
}

Json describe_value(const Dataset& dataset, std::uint64_t row, const std::string& name,
                    const ViewOptions& view) {
  const Column& column = dataset.column(name);
  const Place place{.file = dataset.source(), .row = row};
  if (const auto* text = column.as_text()) {
    return {{"text", naming_row(row, [&] { return text->read(row, local_storage()); })}};
  }
  if (const auto audio = audio_in_view(dataset, name, view)) {
    AudioFormat format = view.audio.applied_to(audio->format(row));
    format.frames = stretch_of(format.frames, format.sample_rate_hz, view, place).count;
    return {{"dtype", "float32"},
            {"shape", {format.channels, format.frames}},
            {"sample_rate", format.sample_rate_hz},
            {"seconds", format.seconds()}};
  }
  const Array array =
      read_value(dataset, row, name, {.offset_s = view.offset_s, .seconds = view.seconds}).array;
  Json description{{"dtype", name_of(array.dtype())}, {"shape", array.shape()}};
  if (const ArraySummary& form = column.as_arrays()->summary(); form.rate) {
    description["rate"] = form.rate->hz();
    description["seconds"] = static_cast<double>(TimeLayout(array.shape(), form).frames) / form.rate->hz();
  }
  return description;
}

}  // namespace

OptionTable options_of(ViewOptions& view) {
  return OptionTable{{view.offset_s, "offset", "Start so many seconds into the row"},
                     {view.seconds, "seconds", "Take at most so many seconds"}} +
         options_of(view.audio);
}

ColumnValue read_value(const Dataset& dataset, std::uint64_t row, const std::string& column,
                       const ViewOptions& view) {
  check_view(dataset, row, view);
  const Column& values = dataset.column(column);
  const Place place{.file = dataset.source(), .row = row};
  return naming_row(row, [&] {
    if (const auto audio = audio_in_view(dataset, column, view)) return read_audio(*audio, row, view, place);
    const auto* arrays = values.as_arrays();
    if (arrays == nullptr)
      throw UsageError(place, fmt::format("the column '{}' is text", column), "leave out -o to see it");
    if (view.changes_form()) refuse_form(place, fmt::format("the column '{}' is not audio", column));
    return ColumnValue{.array = read_array(*arrays, row, local_storage(), view, place)};
  });
}

ColumnValue read_sound(const Dataset& dataset, std::uint64_t row, const std::string& column,
                       const ViewOptions& view) {
  check_view(dataset, row, view);
  const Place place{.file = dataset.source(), .row = row};
  const auto sound = sound_of(dataset, column);
  if (!sound) {
    throw UsageError(place, fmt::format("the column '{}' is not audio", column),
                     holds_waveforms(column) ? "give it a rate in a dataset.json, or save it as .npy or .png"
                                             : "save it as .npy or .png");
  }
  ColumnValue value = naming_row(row, [&] { return read_audio(*sound, row, view, place); });
  value.array = at_full_scale(value.array, dataset.column(column));
  return value;
}

Json describe_row(const Dataset& dataset, std::uint64_t row, const std::optional<std::string>& column,
                  const ViewOptions& view) {
  check_view(dataset, row, view);
  Json description{{"row", row}, {"metas", dataset.metas().row(row)}, {"columns", Json::object()}};
  for (const std::string& name : column ? std::vector{*column} : dataset.column_names()) {
    description["columns"][name] = describe_value(dataset, row, name, view);
  }
  const auto is_audio = [](const Json& value) { return value.contains("sample_rate"); };
  if (view.changes_form() && std::ranges::none_of(description["columns"], is_audio))
    refuse_form({.file = dataset.source()}, "what is shown is not audio");
  return description;
}

}  // namespace shardwave
