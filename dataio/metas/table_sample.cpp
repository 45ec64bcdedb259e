#include "shardwave/dataio/metas/table_sample.h"

#include <algorithm>
#include <utility>

#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/metas/table_rows.h"
#include "shardwave/dataio/table/fields.h"
#include "shardwave/dataio/table/file_names.h"

namespace shardwave {

std::size_t SampledRecord::usual_names() const {
  return static_cast<std::size_t>(std::ranges::count_if(cells, is_usual_name));
}

bool SampledRecord::is_comment() const { return row.text.starts_with('#') && !is_usual_name(cells.back()); }

bool SampledRecord::names_audio() const {
  return std::ranges::any_of(cells, [](const std::string& cell) { return has_audio_suffix(cell); });
}

bool SampledRecord::has_phrase() const {
  return std::ranges::any_of(cells,
                             [](const std::string& cell) { return cell.find(' ') != std::string::npos; });
}

bool SampledRecord::has_sentence() const {
  return std::ranges::any_of(cells, [](const std::string& cell) {
    return std::ranges::count(cell, ' ') >= 3 && (cell.ends_with('.') || cell.ends_with('!'));
  });
}

bool SampledRecord::has_values() const {
  constexpr std::size_t kLongestName = 100;
  return names_audio() || std::ranges::any_of(cells, [](const std::string& cell) {
           return cell.size() > kLongestName || parse_number(cell).has_value();
         });
}

bool SampledRecord::shows_decimal_commas() const {
  return std::ranges::any_of(cells, [](const std::string& cell) {
    return cell.find(',') != std::string::npos && cell.find('.') == std::string::npos &&
           std::ranges::count(cell, ',') == 1 && !has_ambiguous_comma(cell) && parse_local_number(cell);
  });
}

std::vector<SampledRecord> sample_records(std::string_view head, bool is_whole, const Dialect& dialect) {
  constexpr std::size_t kSampleRecords = 200;
  std::vector<SampledRecord> records;
  RowCursor cursor{.rest = head, .is_last = is_whole};
  for (std::uint64_t next_line = 1; records.size() < kSampleRecords; next_line = cursor.line) {
    try {
      const std::optional<RowText> row = next_record(cursor, dialect);
      if (!row) break;
      SampledRecord record{.row = *row, .after_gap = row->line > next_line};
      for (const TableCell& cell : cells_of(row->text, dialect))
        record.cells.emplace_back(trimmed(cell.value()));
      record.width = record.cells.size();
      while (!record.cells.empty() && record.cells.back().empty()) record.cells.pop_back();
      if (!record.cells.empty()) records.push_back(std::move(record));
    } catch (const DataError&) {
      break;  // The wrong delimiter, or a fault that indexing will report.
    }
  }
  return records;
}

std::optional<char> declared_delimiter(std::string_view head) {
  const bool declared = head.size() > 5 && head.starts_with("sep=") && (head[5] == '\r' || head[5] == '\n');
  return declared ? std::optional(head[4]) : std::nullopt;
}

}  // namespace shardwave
