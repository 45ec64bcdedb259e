#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/columnar/arrow/flat_table.h"
#include "shardwave/dataio/columnar/values/columnar_file.h"

namespace shardwave::columnar {

/// The buffers that an array has after the bits that tell its nulls.
enum class ArrayLayout : std::uint8_t {
  kNulls,      ///< None, and not those bits either.
  kBits,       ///< The values.
  kFixed,      ///< The values, of `width` bytes.
  kBytes,      ///< Offsets of `width` bytes, and the bytes.
  kViews,      ///< 16 bytes for each value, and any number of buffers into which they point.
  kList,       ///< Offsets of `width` bytes into its child.
  kFixedList,  ///< None. Each has `width` items of its child.
  kStruct,     ///< None.
};

struct ArrowField {
  std::string name;
  ArrayLayout layout = ArrayLayout::kStruct;
  std::uint64_t width = 0;
  Scalar type;
  std::vector<ArrowField> children;
  /// If set, its values are positions in that dictionary.
  std::optional<std::int64_t> dictionary;
  /// The leaves at or below it.
  std::size_t first_leaf = 0;
  std::size_t end_leaf = 0;
};

struct ArrowSchema {
  /// A struct of all columns.
  ArrowField row;
  /// For each dictionary, a struct with its values as the only member.
  std::map<std::int64_t, ArrowField> dictionaries;
  /// Without rows, sizes and checksum.
  ColumnarFile::Outline outline;
};

/// Throws DataError.
ArrowSchema read_arrow_schema(const FlatTable& schema);

}  // namespace shardwave::columnar
