#include "shardwave/loaders/pipeline/cropped_column.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include "shardwave/dataio/core/limits.h"

namespace shardwave {
namespace {

/// Decoded and resampled straight into the batch's memory.
class CroppedAudio : public CroppedColumn {
 public:
  CroppedAudio(Form form, const AudioColumn& audio, const AudioTarget& target)
      : CroppedColumn(std::move(form)), audio_(audio), target_(target) {}

  std::int64_t frames_in(std::uint64_t row, const Storage& /*storage*/) const override {
    return target_.applied_to(audio_.format(row)).frames;
  }

  void read(std::uint64_t row, FrameRange frames, const Storage& storage,
            std::span<std::byte> out) const override {
    const Planar samples{reinterpret_cast<float*>(out.data()), static_cast<int>(form().shape[0]),
                         form().frames()};
    converted(audio_.open(row, storage), target_)->read(frames.first, samples.slice(0, frames.count));
    samples.slice(frames.count, samples.frames - frames.count).clear();
  }

  void will_read(std::uint64_t row, FrameRange frames, const Storage& storage) const override {
    converted(audio_.open(row, storage), target_)->will_read(frames.first, frames.count);
  }

 private:
  const AudioColumn& audio_;
  AudioTarget target_;
};

class CroppedArrays : public CroppedColumn {
 public:
  CroppedArrays(Form form, const ArrayColumn& arrays) : CroppedColumn(std::move(form)), arrays_(arrays) {}

  std::int64_t frames_in(std::uint64_t row, const Storage& storage) const override {
    return form().rate ? arrays_.shape(row, storage)[form().time_axis] : form().frames();
  }

  void read(std::uint64_t row, FrameRange frames, const Storage& storage,
            std::span<std::byte> out) const override {
    const Array values = arrays_.read_stretch(row, stretch_of(frames), storage);
    std::ranges::copy((form().rate ? padded(values, form().time_axis, form().frames()) : values).bytes(),
                      out.begin());
  }

  void will_read(std::uint64_t row, FrameRange frames, const Storage& storage) const override {
    arrays_.will_read_stretch(row, stretch_of(frames), storage);
  }

 private:
  StretchOrAll stretch_of(FrameRange frames) const {
    return form().rate ? StretchOrAll({form().time_axis, frames.first, frames.count}) : std::nullopt;
  }

  const ArrayColumn& arrays_;
};

int chosen_or_common(const std::optional<int>& chosen, const std::map<int, std::uint64_t>& rows_with,
                     const char* name, const Dataset& dataset) {
  if (chosen) return *chosen;
  if (rows_with.size() == 1) return rows_with.begin()->first;
  throw UsageError({.file = dataset.source()},
                   fmt::format("rows differ in {}, from {} to {}", name, rows_with.begin()->first,
                               rows_with.rbegin()->first),
                   fmt::format("set {}", name));
}

std::int64_t frames_in_crop(double seconds, double rate_hz, const std::string& name) {
  const double frames = std::round(seconds * rate_hz);
  if (!(frames >= 1))
    throw UsageError({}, fmt::format("a crop of {} seconds holds no {}", seconds, name), "raise seconds");
  return static_cast<std::int64_t>(std::min(frames, static_cast<double>(kMaxArrayBytes) + 1));
}

[[noreturn]] void refuse(const Dataset& dataset, const std::string& name, const char* finding,
                         const char* remedy) {
  throw UsageError({.file = dataset.source()}, fmt::format("the column '{}' {}", name, finding), remedy);
}

std::shared_ptr<const CroppedColumn> crop_audio(const Dataset& dataset, const std::string& name,
                                                const LoaderOptions& options, AudioTarget& target) {
  const AudioColumn& audio = dataset.audio(name);
  const AudioSummary& summary = audio.summary();
  const int rate_hz = chosen_or_common(target.sample_rate, summary.sample_rates_hz, "sample_rate", dataset);
  const int channels = chosen_or_common(target.channels, summary.channels, "channels", dataset);
  target = {rate_hz, channels, options.resampler};
  if (!options.seconds && summary.shortest_s != summary.longest_s)
    refuse(dataset, name, "has rows of several lengths", "set seconds");
  const double seconds = options.seconds.value_or(summary.longest_s);
  const std::int64_t frames =
      options.seconds ? frames_in_crop(seconds, rate_hz, name) : target.applied_to(audio.format(0)).frames;
  CroppedColumn::Form form{
      .name = name,
      .stored = &audio,
      .shape = {channels, frames},
      .rate = options.seconds ? std::optional(Rate{rate_hz, 1}) : std::nullopt,
      .time_axis = 1,
      .share_in_crop = std::min(1.0, seconds * static_cast<double>(dataset.rows()) / summary.seconds)};
  return std::make_shared<CroppedAudio>(std::move(form), audio, target);
}

std::shared_ptr<const CroppedColumn> crop_arrays(const Dataset& dataset, const std::string& name,
                                                 const ArrayColumn& arrays, const LoaderOptions& options) {
  ArraySummary crop = arrays.summary();
  const auto axis = static_cast<std::size_t>(crop.time_axis);
  if (options.seconds && !crop.rate)
    refuse(dataset, name, "has no rate, so seconds mean nothing in it",
           "give it one in a dataset.json, or leave out seconds or the column");
  if (options.seconds && crop.rate && crop.shape)
    crop.shape->at(axis) = frames_in_crop(*options.seconds, crop.rate->hz(), name);
  if (!crop.dtype || !crop.shape || !crop.has_one_shape()) {
    refuse(dataset, name, "has rows of several shapes or types",
           "set seconds if they differ only in length, or leave the column out");
  }
  auto crop_bytes = static_cast<double>(size_of(*crop.dtype));
  for (const std::int64_t length : *crop.shape) crop_bytes *= static_cast<double>(length);
  const double row_bytes = static_cast<double>(arrays.stored_bytes()) / static_cast<double>(dataset.rows());
  CroppedColumn::Form form{
      .name = name,
      .stored = &arrays,
      .dtype = *crop.dtype,
      .shape = *crop.shape,
      .rate = options.seconds ? crop.rate : std::nullopt,
      .time_axis = axis,
      .share_in_crop = arrays.files() == nullptr && crop_bytes < row_bytes ? crop_bytes / row_bytes : 1};
  return std::make_shared<CroppedArrays>(std::move(form), arrays);
}

Rate common_grid(const Dataset& dataset, const CroppedColumns& cropped, const LoaderOptions& options) {
  Rate grid;
  for (const auto& column : cropped.columns) {
    const Rate rate = column->form().rate.value_or(Rate{1, 1});
    const std::int64_t factor = rate.seconds / std::gcd(grid.seconds, rate.seconds);
    if (static_cast<double>(grid.seconds) * static_cast<double>(factor) > 1e11) {
      refuse(dataset, column->form().name, "has a rate whose frames never meet those of the others",
             "write it as a fraction, like \"44100/2048\"");
    }
    grid = {std::gcd(grid.frames, rate.frames), grid.seconds * factor};
  }
  if (options.seconds && 1 / grid.hz() > *options.seconds) {
    options.observer.warn(fmt::format(
        "{}: the columns' frames meet only every {:.6g} s, so crops start only there and leave out the rest",
        dataset.source(), 1 / grid.hz()));
  }
  return grid;
}

}  // namespace

CroppedColumns cropped_columns(const Dataset& dataset, const LoaderOptions& options) {
  CroppedColumns cropped{.audio = {options.sample_rate, options.channels, options.resampler}};
  cropped.audio.check();
  bool has_audio = false;
  for (const std::string& name : options.columns.empty() ? dataset.column_names() : options.columns) {
    const Column& column = dataset.column(name);
    if (dynamic_cast<const TextColumn*>(&column) != nullptr) {
      if (options.columns.empty()) continue;
      refuse(dataset, name, "is text", "read it from the dataset, by the batch's rows");
    }
    column.require_readable();
    const auto* arrays = dynamic_cast<const ArrayColumn*>(&column);
    has_audio = has_audio || arrays == nullptr;
    cropped.columns.push_back(arrays != nullptr ? crop_arrays(dataset, name, *arrays, options)
                                                : crop_audio(dataset, name, options, cropped.audio));
  }
  if (cropped.columns.empty())
    throw UsageError({.file = dataset.source()}, "has neither audio nor arrays", "name a source that has");
  if (!has_audio && (options.sample_rate || options.channels || options.resampler != ResamplerKind::kAuto)) {
    throw UsageError({.file = dataset.source()}, "none of the columns is audio",
                     "leave out sample_rate, channels and resampler");
  }
  cropped.grid = common_grid(dataset, cropped, options);
  return cropped;
}

}  // namespace shardwave
