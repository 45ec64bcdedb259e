#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "shardwave/dataio/audio/audio_file.h"
#include "shardwave/dataio/columnar/either_format.h"
#include "shardwave/dataio/columnar/slab_scans.h"
#include "shardwave/dataio/columnar/stored_columns.h"
#include "shardwave/dataio/columnar/values/cursor.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/waiting_work.h"

// A row's note is the place of its value and, for audio, the value's scan.
namespace shardwave::columnar {
namespace {

void note_clip(const std::string& column, const std::optional<Blob>& blob, RowNotes& notes) {
  if (!blob) {
    notes.add_fault(fmt::format("has no bytes in '{}'", column),
                    "embed the row's audio as the others have it, or remove the row");
    return;
  }
  try {
    std::string note;
    put_text(note, blob->place);
    notes.add(note.append(scan_audio(in_memory("", std::string(blob->bytes)))));
  } catch (const DataError& fault) {
    notes.add_fault(fmt::format("its '{}' {}", column, fault.finding()), fault.remedy());
  }
}

/// The clips are scanned while their page is in memory, which costs no further read.
SlabScanner clip_scanner(const std::string& column) {
  return {fmt::format("clips-{}", kAudioScanVersion),
          [column](const ByteSource& file, std::string_view plan, RowNotes& notes) {
            scan_blobs(file, plan, [&](const std::optional<Blob>& blob) { note_clip(column, blob, notes); });
          }};
}

/// A decoder with the note that it reads from.
class HoldingNote : public AudioDecoder {
 public:
  HoldingNote(std::shared_ptr<const void> note, std::unique_ptr<AudioDecoder> inner)
      : note_(std::move(note)), inner_(std::move(inner)) {}

  AudioFormat format() const override { return inner_->format(); }
  Speakers speakers() const override { return inner_->speakers(); }
  void read(std::int64_t first, const Planar& out) override { inner_->read(first, out); }
  void will_read(std::int64_t first, std::int64_t frames) override { inner_->will_read(first, frames); }

 private:
  std::shared_ptr<const void> note_;
  std::unique_ptr<AudioDecoder> inner_;
};

class EmbeddedAudio : public AudioColumn {
 public:
  EmbeddedAudio(SetPtr set, const StoredColumn& column, const OpenOptions& options)
      : scans_(std::move(set), column, clip_scanner(column.role.name), options) {
    if (scans_.is_scanned()) totals();
  }

  std::uint64_t identity() const override { return scans_.identity(); }
  bool identifies_content() const override { return scans_.is_too_large_to_sample(); }
  std::uint64_t stored_bytes() const override { return scans_.column().bytes; }
  bool is_scanned() const override { return summary_.find() != nullptr; }
  const AudioSummary& summary() const override { return totals(); }

  const AudioSummary& quick_summary() const override {
    if (is_scanned()) return summary();
    const AudioSummary& some = quick_summary_.get([&] { return summarise_some(); });
    return some.channels.empty() ? summary() : some;
  }

  AudioFormat format(std::uint64_t row) const override { return Clip(scans_.note(row)).scan.format; }

  std::unique_ptr<AudioDecoder> open(std::uint64_t row, const Storage& storage) const override {
    const Clip clip(scans_.note(row));
    auto decoder = open_audio(bytes_of_clip(clip, storage), clip.scan);
    return clip.note.holder ? std::make_unique<HoldingNote>(clip.note.holder, std::move(decoder))
                            : std::move(decoder);
  }

  ByteSourcePtr embedded_file(std::uint64_t row, const Storage& storage) const override {
    return bytes_of_clip(Clip(scans_.note(row)), storage);
  }

 private:
  struct Clip {
    explicit Clip(SlabScans::Note found)
        : note(std::move(found)), in(note.bytes), place(in.text()), scan(in.rest()) {}

    SlabScans::Note note;
    Cursor in;
    std::string_view place;
    AudioScan scan;
  };

  ByteSourcePtr bytes_of_clip(const Clip& clip, const Storage& storage) const {
    return open_place(clip.place, scans_.open_file(clip.note, storage), scans_.memory());
  }

  void count_in(AudioSummary& sum, std::uint64_t row) const {
    try {
      const Clip clip(scans_.note(row));
      sum.add(clip.scan.format, clip.scan.codec);
    } catch (const DataError&) {
      sum.unreadable.add(row);
    }
  }

  const AudioSummary& totals() const {
    const auto add_up = [&] {
      AudioSummary sum;
      for (std::uint64_t row = 0; row < scans_.set().rows(); ++row) count_in(sum, row);
      return Json{{"audio", sum}};
    };
    return summary_.get([&] { return scans_.totals(add_up).at("audio").get<AudioSummary>(); });
  }

  /// Of the first rows of two slabs, since each may take a large read.
  AudioSummary summarise_some() const {
    constexpr std::uint64_t kRowsOfEach = 8;
    const Records<SlabRecord>& slabs = scans_.column().slabs;
    const std::array chosen{slabs[0], slabs[slabs.size() / 2]};
    for_each_waiting(chosen.size(), [&](std::uint64_t i) {
      AudioSummary unused;
      count_in(unused, chosen.at(i).first_row);
    });
    AudioSummary some;
    for (const SlabRecord& slab : chosen) {
      for (std::uint64_t i = 0; i < std::min(kRowsOfEach, slab.rows); ++i) count_in(some, slab.first_row + i);
    }
    return some;
  }

  SlabScans scans_;
  Lazy<AudioSummary> summary_;
  Lazy<AudioSummary> quick_summary_;
};

void note_places(const ByteSource& file, std::string_view plan, RowNotes& notes) {
  scan_blobs(file, plan,
             [&](const std::optional<Blob>& blob) { notes.add(blob ? blob->place : place_in_file({})); });
}

/// A null is an empty array.
class EmbeddedBytes : public ArrayColumn {
 public:
  EmbeddedBytes(SetPtr set, const StoredColumn& column, const OpenOptions& options)
      : scans_(std::move(set), column, {"bytes-1", note_places}, options) {}

  std::uint64_t identity() const override { return scans_.identity(); }
  bool identifies_content() const override { return scans_.is_too_large_to_sample(); }
  std::uint64_t stored_bytes() const override { return scans_.column().bytes; }
  const ArraySummary& summary() const override { return summary_; }

  Shape shape(std::uint64_t row, const Storage& storage) const override { return stored(row, storage).shape; }
  Array read(std::uint64_t row, const Storage& storage) const override {
    return stored(row, storage).read({});
  }
  void will_read_stretch(std::uint64_t row, const StretchOrAll& /*stretch*/,
                         const Storage& storage) const override {
    stored(row, storage).will_read({});
  }

 private:
  RawArray stored(std::uint64_t row, const Storage& storage) const {
    const SlabScans::Note note = scans_.note(row);
    const ByteSourcePtr bytes = open_place(note.bytes, scans_.open_file(note, storage), scans_.memory());
    return {bytes, DType::kUInt8, {static_cast<std::int64_t>(bytes->size())}};
  }

  SlabScans scans_;
  ArraySummary summary_{.dtype = DType::kUInt8, .shape = Shape{-1}};
};

}  // namespace

std::unique_ptr<AudioColumn> open_embedded_audio(SetPtr set, const StoredColumn& column,
                                                 const OpenOptions& options) {
  return std::make_unique<EmbeddedAudio>(std::move(set), column, options);
}

std::unique_ptr<ArrayColumn> open_embedded_bytes(SetPtr set, const StoredColumn& column,
                                                 const OpenOptions& options) {
  return std::make_unique<EmbeddedBytes>(std::move(set), column, options);
}

}  // namespace shardwave::columnar
