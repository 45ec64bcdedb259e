#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/columnar/arrow/arrow_schema.h"
#include "shardwave/dataio/columnar/values/cursor.h"
#include "shardwave/dataio/columnar/values/places.h"

namespace shardwave::columnar {

/// Where the values of one field lie in one batch.
struct ArrowArray {
  ArrayLayout layout = ArrayLayout::kStruct;
  std::uint64_t width = 0;
  std::uint64_t length = 0;
  Codec codec = Codec::kNone;
  /// The first has the bits that tell nulls, and is empty if there are none.
  std::vector<Range> buffers;
  std::vector<ArrowArray> children;

  /// For a Slab's plan.
  void put_into(std::string& plan) const;
  static ArrowArray take_from(Cursor& plan);
};

/// The arrays of a RecordBatch, as a struct of the type `row`. Throws DataError.
ArrowArray read_batch(const FlatTable& batch, const ArrowField& row, Range body);

/// Reads the parts of an array that are asked for. Throws DataError. One thread at a time.
class ArrayReader {
 public:
  /// Both outlive this object.
  ArrayReader(const ByteSource& file, const ArrowArray& array);

  const ArrowArray& array() const { return *array_; }
  ArrayReader& child(std::size_t number) { return children_.at(number); }

  /// Reads what it takes to tell nulls, sizes and the values of a fixed size among `values`. Those are what
  /// the calls below may ask for. Of a list, it returns the items that they have.
  Range load(Range values);
  bool is_null(std::uint64_t position) const;
  /// The items of a list.
  Range items(std::uint64_t position) const;
  /// A single value, which is valid until the next call.
  std::string_view value(std::uint64_t position);
  /// The place of the latest value(), for bytes of varying size.
  std::string place_of_value();
  /// The place of some values of a fixed size. They need no load().
  std::string place_of(Range values);
  /// As load(), but only for is_null().
  void load_nulls(Range values);

 private:
  /// A buffer, which is decompressed whole or else read in parts.
  struct Buffer {
    Range stored;
    bool is_ready = false;
    std::optional<OpenPage> page;
  };

  Buffer& ready(std::size_t number);
  Block read(std::size_t buffer, Range range);
  std::string place_in(std::size_t buffer, Range range);
  std::uint64_t offset_at(std::uint64_t position) const;
  std::string_view viewed(std::uint64_t position);

  const ByteSource* file_;
  const ArrowArray* array_;
  std::vector<Buffer> buffers_;
  std::vector<ArrayReader> children_;
  Range loaded_;
  /// From the byte that has the first loaded value.
  Block nulls_;
  Block slots_;
  std::optional<Window> bytes_;
  Block latest_;
  /// 0 for a value that lies within its view.
  std::size_t latest_buffer_ = 0;
  Range latest_range_;
};

}  // namespace shardwave::columnar
