#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/columnar/column_roles.h"
#include "shardwave/dataio/table/metas.h"

namespace shardwave::columnar {

/// All that opening learns from one file, which it does without reading the file's columns.
struct FileScan {
  struct Column {
    std::vector<Slab> slabs;
    /// False for a short list that has nulls or is ragged in some row.
    bool is_regular = true;
    bool can_be_entered = true;
  };

  std::uint64_t rows = 0;
  /// Of the footer, the fields and a sample of the rest.
  std::uint64_t identity = 0;
  std::vector<FieldSummary> fields;
  /// One for each role.
  std::vector<Column> columns;
  /// For each row, as put_text() writes them: its fields, each again such a text of MessagePack.
  std::string values;

  /// For the journal.
  std::string packed() const;
  static FileScan unpack(std::string_view packed);
};

/// `classes` go before those that the file names. `bytes` are those of `file`. Throws DataError.
FileScan scan_file(ColumnarFile& file, const ByteSource& bytes, const std::vector<ColumnRole>& roles,
                   const ClassNames& classes);

/// One field of a row in FileScan::values.
Json field_from(std::string_view stored);

}  // namespace shardwave::columnar
