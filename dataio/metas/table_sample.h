#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/metas/dialect.h"
#include "shardwave/dataio/metas/row_syntax.h"

namespace shardwave {

/// How many records may lie above a header.
inline constexpr std::size_t kMaxTitleRecords = 30;

/// One of the first records of a table, which may be a title, a header or a row.
struct SampledRecord {
  RowText row;
  /// Trimmed, and without the empty ones at the end. There is one at least.
  std::vector<std::string> cells;
  std::size_t width = 0;
  bool after_gap = false;

  std::size_t usual_names() const;
  bool is_comment() const;
  bool names_audio() const;
  bool has_phrase() const;
  bool has_sentence() const;
  bool has_values() const;
  bool shows_decimal_commas() const;
};

/// Up to 200, as far as they can be read in that dialect.
std::vector<SampledRecord> sample_records(std::string_view head, bool is_whole, const Dialect& dialect);

/// Excel's "sep=;" on the first line.
std::optional<char> declared_delimiter(std::string_view head);

}  // namespace shardwave
