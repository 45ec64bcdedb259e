#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/metas/dialect.h"
#include "shardwave/dataio/metas/table_sample.h"

// Tables whose cells are not named by one line with a name for each.
namespace shardwave {

/// The dialect of a table whose cells have the names in `header`, as in OpenOptions. `lines` has only its
/// newline. Throws UsageError for bad names.
Dialect dialect_with_names(std::string_view head, bool is_whole, const Dialect& lines,
                           const std::vector<std::string>& header, Quotes quotes);

/// A header of several rows, as pandas writes a MultiIndex.
struct StackedHeader {
  /// Such as "album.title".
  std::vector<std::string> names;
  /// From the start of its first row to the end of its last.
  std::string_view text;
};

/// Empty unless `records` start with one.
std::optional<StackedHeader> stacked_header(std::span<const SampledRecord> records);

/// Whether each further tag adds a cell, as in MTG-Jamendo. `records` start with the header.
bool has_list_at_end(std::span<const SampledRecord> records, const Dialect& dialect);

/// A value of OpenOptions::header for a table with rows like `record`.
std::string likely_header(const SampledRecord& record);

}  // namespace shardwave
