#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "shardwave/dataio/arrays/stretch.h"
#include "shardwave/dataio/audio/samples/decoder.h"
#include "shardwave/dataio/audio/samples/summary.h"
#include "shardwave/dataio/core/array.h"
#include "shardwave/dataio/core/row_tally.h"
#include "shardwave/dataio/stores/stores.h"

namespace shardwave {

class ArrayColumn;
class AudioColumn;
class DirectArrayColumn;
class ExcerptColumn;
class FileTable;
class TextColumn;

/// One value for each row of a Dataset. Thread-safe. Rows passed to it are below the dataset's count.
class Column {
 public:
  virtual ~Column() = default;

  /// Exactly one of these three is not null.
  virtual const AudioColumn* as_audio() const { return nullptr; }
  virtual const ArrayColumn* as_arrays() const { return nullptr; }
  virtual const TextColumn* as_text() const { return nullptr; }

  /// Changes with the data, but not with the place where it is mounted. It takes no read of all the data.
  virtual std::uint64_t identity() const = 0;
  /// The same from names, sizes and times in the metas, where identity() depends on what scans find.
  virtual std::uint64_t listed_identity() const { return identity(); }
  virtual std::uint64_t stored_bytes() const = 0;
  /// False while its files are scanned as their rows are wanted. Then identity(), unreadable(), is_reread()
  /// and summary() first scan all the others.
  virtual bool is_scanned() const { return true; }

  /// Announces to `storage` the bytes that reading the whole row takes.
  virtual void will_read(std::uint64_t row, const Storage& storage) const = 0;
  /// Null unless each row is a file of its own.
  virtual const FileTable* files() const { return nullptr; }

  /// Null unless each row is an audio file, or a span of one.
  virtual const ExcerptColumn* as_excerpts() const { return nullptr; }
  /// Whether its cells have checksums, which its identity then covers.
  virtual bool has_checksums() const { return false; }
  /// Whether its identity stands for its content too, so that no rows need be sampled for that.
  virtual bool identifies_content() const { return has_checksums(); }
  /// Whether its files have shown that OpenOptions::old_reading gives other rows.
  virtual bool is_reread() const { return false; }
  /// The rows in which indexing found a fault.
  virtual RowTally unreadable() const { return {}; }
  /// Throws the DataError of such a row.
  virtual void check_row(std::uint64_t /*row*/) const {}
  /// Throws the DataError of the first such row, if there is one.
  void require_readable() const {
    if (unreadable().count > 0) check_row(unreadable().first);
  }
};

/// What the bytes of a cell are.
enum class CellEncoding : std::uint8_t { kPcm16, kFloat32, kAudioFile, kRaw, kNpy, kUtf8, kPcm };

/// A clip of float32 (channels, frames) in each row.
class AudioColumn : public Column {
 public:
  const AudioColumn* as_audio() const final { return this; }

  /// From the index, or else from a scan of the row's file. Throws DataError for a row that is known to be
  /// unreadable.
  virtual AudioFormat format(std::uint64_t row) const = 0;
  /// The clip as it is stored; converted() changes its form. It must outlive neither `storage` nor this.
  virtual std::unique_ptr<AudioDecoder> open(std::uint64_t row, const Storage& storage) const = 0;
  virtual const AudioSummary& summary() const = 0;
  /// The same once is_scanned(). Until then it is of a few readable rows, and has only lengths, sample rates
  /// and channels.
  virtual const AudioSummary& quick_summary() const { return summary(); }
  /// The mean length of the rows in that.
  double typical_seconds() const;

  virtual CellEncoding stored_as() const { return CellEncoding::kAudioFile; }
  /// The row's audio file, where that is not simply the cell that the row reads. Else null.
  virtual ByteSourcePtr embedded_file(std::uint64_t /*row*/, const Storage& /*storage*/) const {
    return nullptr;
  }

  void will_read(std::uint64_t row, const Storage& storage) const final;
  RowTally unreadable() const final { return summary().unreadable; }
  void check_row(std::uint64_t row) const final { format(row); }
};

/// Frames per second, as a fraction in lowest terms.
struct Rate {
  std::int64_t frames = 0;
  std::int64_t seconds = 1;

  double hz() const { return static_cast<double>(frames) / static_cast<double>(seconds); }
};

/// What the rows of an ArrayColumn have in common.
struct ArraySummary {
  /// Empty where rows differ in type.
  std::optional<DType> dtype;
  /// -1 for a length in which rows differ. Empty where they differ in the number of axes.
  std::optional<Shape> shape;
  /// For arrays that run in time, along `time_axis`.
  std::optional<Rate> rate;
  int time_axis = 0;
  /// What made the values, if they were added as a column.
  std::string made_by;

  bool has_one_shape() const;
};

/// An array in each row, of the shape and type in which it is stored.
class ArrayColumn : public Column {
 public:
  const ArrayColumn* as_arrays() const final { return this; }
  virtual const DirectArrayColumn* as_direct() const { return nullptr; }

  virtual Array read(std::uint64_t row, const Storage& storage) const = 0;
  virtual const ArraySummary& summary() const = 0;

  /// These two read the whole row, unless the column knows better.
  virtual Shape shape(std::uint64_t row, const Storage& storage) const;
  virtual Array read_stretch(std::uint64_t row, const StretchOrAll& stretch, const Storage& storage) const;

  virtual void will_read_stretch(std::uint64_t row, const StretchOrAll& stretch,
                                 const Storage& storage) const = 0;
  void will_read(std::uint64_t row, const Storage& storage) const final {
    will_read_stretch(row, {}, storage);
  }
};

/// Arrays that can be read straight into the caller's memory, which saves a copy.
class DirectArrayColumn : public ArrayColumn {
 public:
  const DirectArrayColumn* as_direct() const final { return this; }
  Array read(std::uint64_t row, const Storage& storage) const final { return read_stretch(row, {}, storage); }
  Array read_stretch(std::uint64_t row, const StretchOrAll& stretch,
                     const Storage& storage) const override = 0;
  /// Fills `out`, which has just their size, with the values of read_stretch(), in the summary's type. False
  /// if they cannot be had without a copy, and then nothing was read.
  virtual bool read_into(std::uint64_t row, const StretchOrAll& stretch, const Storage& storage,
                         std::span<std::byte> out) const = 0;
};

/// UTF-8 text in each row.
class TextColumn : public Column {
 public:
  const TextColumn* as_text() const final { return this; }

  virtual std::string read(std::uint64_t row, const Storage& storage) const = 0;
};

}  // namespace shardwave
