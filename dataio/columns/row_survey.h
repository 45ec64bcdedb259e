#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "shardwave/dataio/columns/file_table.h"
#include "shardwave/dataio/table/column.h"

namespace shardwave {

/// What the rows of a column of files add up to.
struct RowSurvey {
  RowTally unreadable;
  /// Of the readable rows.
  ArraySummary arrays;
  std::uint64_t bytes = 0;
};

struct RowForm {
  DType dtype = DType::kUInt8;
  Shape shape;
  std::uint64_t stored_bytes = 0;
};

/// Asks `form_of`, which is thread-safe and throws DataError for an unreadable row, about every row. The
/// result is kept under `kind` until the table changes.
RowSurvey survey_rows(const FileTable& table, const std::string& kind,
                      const std::function<RowForm(std::uint64_t)>& form_of, const OpenOptions& options);

}  // namespace shardwave
