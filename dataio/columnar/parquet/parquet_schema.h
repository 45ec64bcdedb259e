#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "shardwave/dataio/columnar/parquet/thrift.h"
#include "shardwave/dataio/columnar/values/columnar_file.h"

// Parquet gives each value two levels. That of definition counts the optional and repeated things on its path
// that are there, and that of repetition says in which of the path's lists it starts a new item.
namespace shardwave::columnar {

/// One part of a leaf's path.
struct PathStep {
  std::string name;
  /// For a list's item: its level of repetition, and the level of definition below which the list is empty.
  std::uint8_t repeats = 0;
  std::uint8_t filled = 0;
  /// The level of definition below which the field or item is null.
  std::uint8_t present = 0;
};

struct ParquetLeaf {
  std::vector<PathStep> steps;
  Scalar type;
  /// Its values are stored as bits.
  bool is_bool = false;
};

struct ParquetSchema {
  std::vector<ParquetLeaf> leaves;
  /// As in ColumnarFile::Outline.
  std::vector<ValuePath> maps;
};

/// From the footer's list of elements. Throws DataError.
ParquetSchema read_parquet_schema(const std::vector<Thrift>& elements);

ValuePath path_of(const std::vector<PathStep>& steps);

}  // namespace shardwave::columnar
