#include "shardwave/sharder/prepare/row_encoder.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "shardwave/dataio/audio/audio_file.h"
#include "shardwave/dataio/audio/convert/levels.h"
#include "shardwave/dataio/columns/naming_file.h"
#include "shardwave/dataio/io/noting_storage.h"
#include "shardwave/dataio/labels/added_fields.h"
#include "shardwave/sharder/prepare/audio_encoders.h"

namespace shardwave {
namespace {

/// A clip in chunks. One that fits a single chunk is decoded once, however often it is visited.
class Chunks {
 public:
  Chunks(const SourceSplit& split, const AudioColumn& audio, const PlannedRow& planned,
         const Storage& storage) {
    auto whole = converted(audio.open(planned.row, storage), split.options().audio);
    const FrameRange frames =
        split.frames_of(planned.segment, whole->format().frames, whole->format().sample_rate_hz);
    clip_ = excerpt_of(std::move(whole), frames.first, frames.count);
  }

  AudioFormat format() const { return clip_->format(); }
  Speakers speakers() const { return clip_->speakers(); }

  /// Only the last visit may have another `gain` than 1.
  template <class Visit>
  void for_each(float gain, const Visit& visit) {
    const auto [frames, rate_hz, channels] = format();
    const std::int64_t at_once = (1 << 22) / channels;
    for (std::int64_t first = 0; first < frames; first += at_once) {
      if (frames > at_once || latest_.frames == 0) {
        thread_local PlanarBuffer buffer;
        latest_ = buffer.view(channels, std::min(at_once, frames - first));
        clip_->read(first, latest_);
      }
      for (int c = 0; c < channels && gain != 1; ++c) {
        for (float& sample : latest_.channel(c)) sample *= gain;
      }
      visit(latest_);
    }
  }

 private:
  std::unique_ptr<AudioDecoder> clip_;
  Planar latest_;
};

class RowEncoder {
 public:
  RowEncoder(const SourceSplit& split, const PlannedRow& planned, const Storage& storage,
             const std::filesystem::path& spool_folder, WholeValues* whole)
      : split_(split),
        options_(split.options()),
        planned_(planned),
        storage_(storage),
        spool_folder_(spool_folder),
        whole_(whole) {}

  EncodedRow encode() && {
    row_.metas = row_to_copy(split_.metas(), planned_.row);
    row_.belongs_to_val = split_.belongs_to_val(planned_.row, row_.metas);
    if (options_.segment_seconds) note_segment(*options_.segment_seconds);
    for (const SourceColumn& column : split_.columns()) {
      if (column.audio) {
        naming_file(*column.audio, planned_.row, split_.dataset().source(), [&] { add_audio(column); });
      } else if (column.arrays != nullptr) {
        add_arrays(column);
      } else {
        add_text(column);
      }
      if (row_.loudest_db) break;
    }
    return std::move(row_);
  }

 private:
  EncodedCell& new_cell() { return row_.cells.emplace_back(EncodedCell{Spool(spool_folder_)}); }

  void note_segment(double seconds) {
    const double start_s = seconds * static_cast<double>(planned_.segment);
    split_.note_group(planned_.row, row_.metas);
    split_.drop_transcripts(planned_.row, row_.metas);
    Json& noted = row_.metas["segment_start_s"];
    noted = start_s + (noted.is_number() ? noted.get<double>() : 0);
    // The length of the whole recording would now be false.
    if (row_.metas.contains("duration"))
      row_.metas["duration"] = std::min(seconds, split_.seconds(planned_.row) - start_s);
  }

  void add_arrays(const SourceColumn& column) {
    StretchOrAll stretch;
    if (options_.segment_seconds) {
      const ArraySummary& form = column.form.value();
      const auto axis = static_cast<std::size_t>(form.time_axis);
      const FrameRange frames = split_.frames_of(
          planned_.segment, column.arrays->shape(planned_.row, storage_)[axis], form.rate.value().hz());
      stretch = {axis, frames.first, frames.count};
    }
    const Array values = column.arrays->read_stretch(planned_.row, stretch, storage_);
    row_.cells.push_back(encode_array(values, column.encoding, spool_folder_));
    if (whole_ != nullptr && !stretch) whole_->arrays.emplace(column.name, values);
  }

  void add_text(const SourceColumn& column) {
    std::string text = column.text->read(planned_.row, storage_);
    new_cell().bytes.append(bytes_of(text));
    if (whole_ != nullptr) whole_->texts.emplace(column.name, std::move(text));
  }

  void add_audio(const SourceColumn& column) {
    Chunks chunks(split_, *column.audio, planned_, storage_);
    if (row_.cells.empty() && (options_.silence_db || options_.peak_db || options_.loudness_lufs))
      measure(chunks);
    if (row_.loudest_db) return;
    const AudioFormat format = chunks.format();
    if (column.is_kept) {
      keep(column, format);
    } else if (column.form) {
      const Array whole(DType::kFloat32, {format.channels, format.frames});
      Planar rest{whole.values<float>().data(), format.channels, format.frames};
      chunks.for_each(gain_, [&](const Planar& samples) {
        for (int c = 0; c < samples.channels; ++c)
          std::ranges::copy(samples.channel(c), rest.channel(c).begin());
        rest = rest.slice(samples.frames, rest.frames - samples.frames);
      });
      row_.cells.push_back(encode_array(whole, column.encoding, spool_folder_));
    } else {
      EncodedCell& cell = new_cell();
      cell.format = format;
      const auto encoder = column.is_fitted
                               ? fitting_encoder(must_be_exact(*column.audio, format), cell)
                               : audio_encoder(options_.encoding, format, chunks.speakers(), cell.bytes);
      chunks.for_each(gain_, [&](const Planar& samples) { row_.clipped_samples += encoder->add(samples); });
      encoder->finish();
    }
    if (column.form || column.encoding == CellEncoding::kAudioFile || chunks.speakers() == 0) return;
    row_.cells.back().form.speakers = chunks.speakers();
    row_.cells.back().needs_pcm = true;
  }

  bool must_be_exact(const AudioColumn& audio, const AudioFormat& format) const {
    const AudioFormat stored = audio.format(planned_.row);
    return gain_ == 1 && stored.sample_rate_hz == format.sample_rate_hz &&
           stored.channels == format.channels && !is_lossy(audio, planned_.row);
  }

  void measure(Chunks& chunks) {
    Levels levels(chunks.format(), options_.loudness_lufs.has_value());
    chunks.for_each(1, [&](const Planar& samples) { levels.add(samples); });
    if (options_.silence_db && levels.loudest_db() < *options_.silence_db)
      row_.loudest_db = levels.loudest_db();
    double gain_db = 0;
    if (options_.peak_db) gain_db = *options_.peak_db - levels.peak_db();
    if (options_.loudness_lufs) gain_db = *options_.loudness_lufs - levels.loudness_lufs();
    // Silence, and what is too short or too faint to measure, stays as it is.
    constexpr double kMostGainDb = 200;
    if (gain_db <= kMostGainDb) gain_ = static_cast<float>(std::pow(10, gain_db / 20));
  }

  void keep(const SourceColumn& column, const AudioFormat& format) {
    const Cell stored = cell_of(*column.audio, planned_.row, storage_);
    const ByteSourcePtr embedded = column.audio->embedded_file(planned_.row, storage_);
    const ByteSourcePtr bytes = embedded ? embedded : storage_.open(stored);
    if (!is_whole_cell(*column.audio, planned_.row)) {
      throw UsageError(
          {.file = stored.file, .row = planned_.row},
          fmt::format("the row is only a part of this file, which {} cannot cut", option("encoding", "keep")),
          fmt::format("leave out {}, or choose flac", option("encoding")));
    }
    EncodedCell& cell = new_cell();
    cell.format = format;
    constexpr std::uint64_t kBytesAtOnce = 1U << 22U;
    for (std::uint64_t offset = 0; offset < bytes->size(); offset += kBytesAtOnce) {
      cell.bytes.append(bytes_of(bytes->read_text(offset, kBytesAtOnce)));
    }
  }

  const SourceSplit& split_;
  const PrepareOptions& options_;
  const PlannedRow& planned_;
  const Storage& storage_;
  const std::filesystem::path& spool_folder_;
  WholeValues* whole_;
  EncodedRow row_;
  float gain_ = 1;
};

}  // namespace

Cell cell_of(const AudioColumn& audio, std::uint64_t row, const Storage& storage) {
  const NotingStorage noting(storage);
  audio.will_read(row, noting);
  return noting.ranges().at(0).cell;
}

bool is_whole_cell(const AudioColumn& audio, std::uint64_t row) {
  return audio.files() == nullptr || audio.stored_as() != CellEncoding::kAudioFile ||
         AudioScan(audio.files()->scan(row)).format == audio.format(row);
}

EncodedRow encode_row(const SourceSplit& split, const PlannedRow& planned, const Storage& storage,
                      const std::filesystem::path& spool_folder, WholeValues* whole) {
  return naming_row(planned.row,
                    [&] { return RowEncoder(split, planned, storage, spool_folder, whole).encode(); });
}

}  // namespace shardwave
