#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "shardwave/dataio/arrays/stretch.h"
#include "shardwave/dataio/audio/samples/decoder.h"
#include "shardwave/dataio/audio/samples/summary.h"
#include "shardwave/dataio/core/array.h"
#include "shardwave/dataio/core/row_tally.h"
#include "shardwave/dataio/formats/shard/shard_format.h"
#include "shardwave/dataio/io/storage.h"

namespace shardwave {

class ArrayColumn;
class AudioColumn;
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
  virtual std::uint64_t stored_bytes() const = 0;

  /// Announces to `storage` the bytes that reading the whole row takes.
  virtual void will_read(std::uint64_t row, const Storage& storage) const = 0;
  /// Null unless each row is a file of its own.
  virtual const FileTable* files() const { return nullptr; }

  /// The rows in which indexing found a fault.
  virtual RowTally unreadable() const { return {}; }
  /// Throws the DataError of such a row.
  virtual void check_row(std::uint64_t /*row*/) const {}
  /// Throws the DataError of the first such row, if there is one.
  void require_readable() const {
    if (unreadable().count > 0) check_row(unreadable().first);
  }
};

/// A clip of float32 (channels, frames) in each row.
class AudioColumn : public Column {
 public:
  const AudioColumn* as_audio() const final { return this; }

  /// From the index alone. Throws DataError for a row that is known to be unreadable.
  virtual AudioFormat format(std::uint64_t row) const = 0;
  /// The clip as it is stored; converted() changes its form. It must outlive neither `storage` nor this.
  virtual std::unique_ptr<AudioDecoder> open(std::uint64_t row, const Storage& storage) const = 0;
  virtual const AudioSummary& summary() const = 0;

  /// What the bytes of its cells are.
  virtual CellEncoding stored_as() const { return CellEncoding::kAudioFile; }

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

  bool has_one_shape() const;
};

/// An array in each row, of the shape and type in which it is stored.
class ArrayColumn : public Column {
 public:
  const ArrayColumn* as_arrays() const final { return this; }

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

/// UTF-8 text in each row.
class TextColumn : public Column {
 public:
  const TextColumn* as_text() const final { return this; }

  virtual std::string read(std::uint64_t row, const Storage& storage) const = 0;
};

}  // namespace shardwave
