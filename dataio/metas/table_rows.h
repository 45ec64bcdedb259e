#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/metas/dialect.h"
#include "shardwave/dataio/metas/row_syntax.h"

namespace shardwave {

struct TableCell {
  /// Without the quotes around it.
  std::string_view text;
  /// Whether each quote in `text` is doubled.
  bool quoted = false;

  std::string value() const;
};

/// RowSyntax::next_row for CSV and TSV. It passes over lines with nothing but blanks and delimiters.
std::optional<RowText> next_record(RowCursor& cursor, const Dialect& dialect);

/// The cells of the record with which `text` starts.
std::vector<TableCell> cells_of(std::string_view text, const Dialect& dialect);

/// Throws DataError if the dialect's header cannot name the fields.
std::unique_ptr<RowSyntax> table_rows(const Dialect& dialect);

}  // namespace shardwave
