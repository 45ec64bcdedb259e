#include "shardwave/loaders/plan/cropper.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "shardwave/dataio/columns/naming_file.h"
#include "shardwave/loaders/plan/audio_target.h"

namespace shardwave {
namespace {

AudioFormat at_speed(AudioFormat format, double speed) {
  format.sample_rate_hz = std::max(1, static_cast<int>(std::lround(format.sample_rate_hz * speed)));
  return format;
}

/// The same samples at another rate, so that resampling them changes tempo and pitch.
class AtSpeed : public AudioDecoder {
 public:
  AtSpeed(std::unique_ptr<AudioDecoder> inner, double speed) : inner_(std::move(inner)), speed_(speed) {}

  AudioFormat format() const override { return at_speed(inner_->format(), speed_); }
  Speakers speakers() const override { return inner_->speakers(); }
  void read(std::int64_t first, const Planar& out) override { inner_->read(first, out); }
  void will_read(std::int64_t first, std::int64_t frames) override { inner_->will_read(first, frames); }

 private:
  std::unique_ptr<AudioDecoder> inner_;
  double speed_;
};

double speed_in(const Crop& crop, const ColumnForm& column) { return column.rate ? crop.speed : 1; }

StretchOrAll stretch_of(const ColumnForm& column, FrameRange frames) {
  return column.rate ? StretchOrAll({column.time_axis, frames.first, frames.count}) : std::nullopt;
}

}  // namespace

Crop Cropper::crop_of(const Pick& pick, const Bucket& bucket, const Storage& storage,
                      std::uint64_t redraw) const {
  Crop crop{.source = &settings_.sources[pick.source], .row = pick.row};
  if (const std::vector<double>& speeds = settings_.options.speeds; !speeds.empty())
    crop.speed = speeds[pick.key.with("speed").below(speeds.size())];
  crop.frames.reserve(form_.columns.size());
  std::optional<std::int64_t> latest_point;
  double true_speed = 1;
  bool is_first_audio = true;
  for (const ColumnForm& column : form_.columns) {
    const UsedColumn& used = crop.source->columns[column.index];
    std::int64_t stored = column.frames();
    if (column.is_audio) {
      const AudioFormat format = used.audio->format(pick.row);
      if (std::exchange(is_first_audio, false))
        check_against_target(*crop.source, format, form_.audio, settings_.options);
      const AudioFormat played = at_speed(format, speed_in(crop, column));
      stored = form_.audio.applied_to(played).frames;
      if (column.rate) true_speed = static_cast<double>(played.sample_rate_hz) / format.sample_rate_hz;
    } else if (!column.shape.empty()) {
      stored = used.arrays->shape(pick.row, storage)[column.time_axis];
    }
    const std::int64_t frames =
        column.follows_batch ? stored : std::min(stored, form_.frames_for(column, bucket));
    crop.is_cut = crop.is_cut || stored > frames + 1;
    crop.frames.push_back({0, frames});
    if (column.rate && !crop.row_frames) crop.row_frames = stored;
    if (column.rate)
      latest_point = std::min(latest_point.value_or(INT64_MAX), (stored - frames) / column.frames_per_point);
  }
  if (!latest_point) return crop;

  std::int64_t point =
      start_up_to(*latest_point, redraw == 0 ? pick.key : pick.key.with("redraw").with(redraw));
  if (pick.place_in_row && redraw == 0)
    point = std::min(*latest_point,
                     static_cast<std::int64_t>(*pick.place_in_row * static_cast<double>(*latest_point + 1)));
  for (std::size_t i = 0; i < form_.columns.size(); ++i)
    crop.frames[i].first = point * form_.columns[i].frames_per_point;
  crop.start_s = static_cast<double>(point * form_.grid.seconds) / static_cast<double>(form_.grid.frames) *
                 form_.seconds_per_unit * true_speed;
  return crop;
}

std::unique_ptr<AudioDecoder> Cropper::open_audio(const Crop& crop, const ColumnForm& column,
                                                  const Storage& storage) const {
  std::unique_ptr<AudioDecoder> clip = crop.source->columns[column.index].audio->open(crop.row, storage);
  if (speed_in(crop, column) != 1) clip = std::make_unique<AtSpeed>(std::move(clip), crop.speed);
  return converted(std::move(clip), form_.audio);
}

void Cropper::read_audio(const Crop& crop, std::size_t column, const Storage& storage,
                         const Planar& out) const {
  const ColumnForm& form = form_.columns[column];
  naming_file(*crop.source->columns[form.index].audio, crop.row, crop.source->dataset.source(),
              [&] { open_audio(crop, form, storage)->read(crop.frames[column].first, out); });
}

Array Cropper::read_arrays(const Crop& crop, std::size_t column, const Storage& storage) const {
  const ColumnForm& form = form_.columns[column];
  return crop.source->columns[form.index].arrays->read_stretch(
      crop.row, stretch_of(form, crop.frames[column]), storage);
}

bool Cropper::read_arrays_into(const Crop& crop, std::size_t column, const Storage& storage,
                               std::span<std::byte> out) const {
  const ColumnForm& form = form_.columns[column];
  const auto* direct = crop.source->columns[form.index].arrays->as_direct();
  return direct != nullptr && direct->summary().dtype == form.dtype &&
         direct->read_into(crop.row, stretch_of(form, crop.frames[column]), storage, out);
}

void Cropper::will_read(const Crop& crop, std::size_t column, const Storage& storage) const {
  const ColumnForm& form = form_.columns[column];
  const FrameRange frames = crop.frames[column];
  if (form.is_audio) {
    open_audio(crop, form, storage)->will_read(frames.first, frames.count);
  } else {
    crop.source->columns[form.index].arrays->will_read_stretch(crop.row, stretch_of(form, frames), storage);
  }
}

}  // namespace shardwave
