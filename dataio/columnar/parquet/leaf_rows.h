#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "shardwave/dataio/columnar/parquet/pages.h"
#include "shardwave/dataio/columnar/parquet/parquet_schema.h"

namespace shardwave::columnar {

/// Puts the values of one leaf into rows of JSON, a row at a time. Throws DataError.
class LeafRows {
 public:
  /// `file` and `leaf` outlive this object.
  LeafRows(const ByteSource& file, const ParquetLeaf& leaf, PageRun run);

  /// `row` may already have the values of other leaves, with which this one shares lists and structs.
  void add_to(Json& row, Allowance& allowance);
  bool is_done();

 private:
  void place_value(Json& row, Allowance& allowance);

  const ParquetLeaf* leaf_;
  PageReader pages_;
  std::optional<DataPage> page_;
  PageValues values_;
  std::vector<std::uint32_t> indices_;
  std::size_t next_level_ = 0;
  std::size_t next_value_ = 0;
  /// By level of repetition, the position in each list.
  std::vector<std::size_t> positions_;
};

}  // namespace shardwave::columnar
