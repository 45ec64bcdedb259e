#include "shardwave/dataio/metas/dialect.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <span>
#include <tuple>
#include <utility>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/metas/json_rows.h"
#include "shardwave/dataio/metas/table_header.h"
#include "shardwave/dataio/metas/table_sample.h"

namespace shardwave {
namespace {

/// The first record of several cells, unless one below it is clearly the header and so makes it a title.
std::optional<std::size_t> find_header(const std::vector<SampledRecord>& records) {
  std::optional<std::size_t> header;
  for (std::size_t i = 0; i < std::min(records.size(), kMaxTitleRecords); ++i) {
    const SampledRecord& record = records[i];
    if (record.cells.size() < 2 || record.is_comment()) continue;
    if (header) {
      if (record.has_values()) continue;
      const SampledRecord& above = records[*header];
      const bool wider = record.cells.size() > above.cells.size();
      // One usual word after a blank line may well be a value.
      const bool heads_audio = i + 1 < records.size() && records[i + 1].names_audio();
      // A title is prose, with a space after its comma.
      const bool is_under_prose = above.usual_names() == 0 &&
                                  above.row.text.find(", ") != std::string_view::npos &&
                                  record.row.text.find(", ") == std::string_view::npos && above.has_phrase();
      const bool stands_out = wider || is_under_prose || above.has_values() ||
                              record.usual_names() == record.cells.size() ||
                              (record.after_gap && (record.usual_names() > 1 || heads_audio));
      const bool better = record.usual_names() > above.usual_names() ||
                          (wider && record.after_gap && above.usual_names() == 0);
      if (!stands_out || !better) continue;
    }
    header = i;
  }
  return header;
}

/// The file as one delimiter shows it.
struct Reading {
  Dialect dialect;
  std::vector<SampledRecord> records;
  std::size_t header = 0;

  auto merit() const {
    const SampledRecord& names = records[header];
    const std::span rows = std::span(records).subspan(header + 1);
    const auto fitting =
        static_cast<std::size_t>(std::ranges::count(rows, names.width, &SampledRecord::width));
    // What is a plain table from its first line on stays one, whatever its cells hold.
    const bool plain = header == 0 && names.usual_names() > 0 && fitting == rows.size();
    return std::tuple(plain, names.usual_names(), !names.has_values(), 2 * fitting >= rows.size(),
                      -static_cast<std::int64_t>(names.row.line), names.cells.size());
  }
};

std::optional<Reading> read_with(std::string_view head, bool is_whole, Dialect dialect, char delimiter,
                                 Quotes quotes) {
  dialect.delimiter = delimiter;
  dialect.format = delimiter == '\t' ? "tsv" : "csv";
  dialect.quoting = true;
  Reading reading{.dialect = dialect, .records = sample_records(head, is_whole, dialect)};
  std::optional<std::size_t> header = find_header(reading.records);
  // Between tabs or bars a quote is text, unless the writer quoted even the header.
  if ((delimiter == '\t' || delimiter == '|') && quotes == Quotes::kAsTheHeaderShows &&
      !(header && reading.records[*header].row.text.ends_with('"'))) {
    reading.dialect.quoting = false;
    reading.records = sample_records(head, is_whole, reading.dialect);
    header = find_header(reading.records);
  }
  if (!header) return std::nullopt;
  reading.header = *header;
  return reading;
}

Reading read_as_one_column(std::string_view head, bool is_whole, Dialect dialect) {
  dialect.format = "csv";
  Reading reading{.dialect = dialect, .records = sample_records(head, is_whole, dialect)};
  for (std::size_t i = 0; i < std::min(reading.records.size(), kMaxTitleRecords); ++i) {
    const SampledRecord& record = reading.records[i];
    if (record.cells.size() == 1 && record.usual_names() == 1) {
      reading.header = i;
      break;
    }
  }
  return reading;
}

Reading best_reading(std::string_view head, bool is_whole, const Dialect& dialect, const std::string& file,
                     Quotes quotes) {
  const std::optional<char> declared = declared_delimiter(head);
  if (declared) head.remove_prefix(5);
  std::vector<Reading> readings;
  for (const char delimiter : std::string_view("\t,;|")) {
    if (delimiter != declared.value_or(delimiter)) continue;
    if (auto reading = read_with(head, is_whole, dialect, delimiter, quotes))
      readings.push_back(std::move(*reading));
  }
  Reading single = read_as_one_column(head, is_whole, dialect);
  if (single.records.empty() && readings.empty()) {
    throw DataError({.file = file, .line = 1}, "no header can be read here",
                    "start the file with a line of field names, and close every quote");
  }
  if (readings.empty()) return single;
  Reading& best = *std::ranges::max_element(readings, {}, &Reading::merit);
  const SampledRecord& header = best.records[best.header];
  if (!single.records.empty() && header.usual_names() == 0 &&
      single.records[single.header].usual_names() > 0) {
    return single;
  }
  for (const Reading& rival : readings) {
    if (&rival == &best || rival.merit() != best.merit() || best.dialect.delimiter == '\t') continue;
    throw DataError({.file = file, .line = header.row.line},
                    fmt::format("the cells could be divided by '{}' or by '{}'", best.dialect.delimiter,
                                rival.dialect.delimiter),
                    fmt::format("say which in a first line such as sep={}", rival.dialect.delimiter));
  }
  return std::move(best);
}

/// Whether a cell differs from the one below it only in its digits, as ids do.
bool is_numbered_like(const SampledRecord& record, const SampledRecord& below) {
  const auto masked = [](std::string cell) {
    std::ranges::replace_if(cell, [](char c) { return c >= '0' && c <= '9'; }, '\0');
    return cell;
  };
  for (std::size_t i = 0; i < std::min(record.cells.size(), below.cells.size()); ++i) {
    if (masked(record.cells[i]) != record.cells[i] && masked(record.cells[i]) == masked(below.cells[i]))
      return true;
  }
  return false;
}

void take_header(std::string_view text, std::string_view head, const Reading& reading, Dialect& dialect) {
  dialect.header = text;
  dialect.preamble_bytes = static_cast<std::uint64_t>(text.end() - head.begin());
  dialect.padded = dialect.header.find(std::string{dialect.delimiter, ' '}) != std::string::npos ||
                   dialect.header.find(std::string{' ', dialect.delimiter}) != std::string::npos;
  dialect.decimal_commas =
      dialect.delimiter == ';' || std::ranges::any_of(reading.records, &SampledRecord::shows_decimal_commas);
}

Dialect detect_table(std::string_view head, bool is_whole, const Dialect& lines, const std::string& file,
                     Quotes quotes) {
  const Reading reading = best_reading(head, is_whole, lines, file, quotes);
  Dialect dialect = reading.dialect;
  const std::span records = std::span(reading.records).subspan(reading.header);
  const SampledRecord& header = records.front();
  // The name of pandas' index may pass for a header of one cell.
  const bool may_name_index = header.cells.size() == 1 && header.width > 1;
  if (std::optional<StackedHeader> stacked = stacked_header(may_name_index ? reading.records : records)) {
    dialect.cells.names = std::move(stacked->names);
    take_header(stacked->text, head, reading, dialect);
    return dialect;
  }
  const bool is_like_a_row = header.has_values() || header.has_sentence() ||
                             (records.size() > 1 && is_numbered_like(header, records[1]));
  if (header.names_audio() || (header.usual_names() == 0 && is_like_a_row)) {
    throw DataError({.file = file, .line = header.row.line},
                    fmt::format("'{}' looks like a row, not like a header", excerpt(header.row.text)),
                    fmt::format("name the columns, as in {}", option("header", likely_header(header))));
  }
  if (has_list_at_end(records, dialect)) dialect.cells = {.optional = 1, .has_list = true};
  take_header(header.row.text, head, reading, dialect);
  return dialect;
}

bool is_named(const std::string& file, std::initializer_list<std::string_view> suffixes) {
  std::string name = lower_case(file);
  if (name.ends_with(".gz")) name.resize(name.size() - 3);
  return std::ranges::any_of(suffixes, [&](std::string_view suffix) { return name.ends_with(suffix); });
}

char newline_of(std::string_view head, bool is_whole) {
  const std::size_t first_break = head.find_first_of("\r\n");
  if (first_break == std::string_view::npos || head[first_break] != '\r') return '\n';
  const std::size_t after = head.find_first_not_of('\r', first_break);
  return (after == std::string_view::npos ? is_whole : head[after] != '\n') ? '\r' : '\n';
}

bool is_json_value(std::string_view line) {
  try {
    return json_rows({.format = "jsonl", .any_values = true})->decode(line).is_object();
  } catch (const DataError&) {
    return false;
  }
}

}  // namespace

bool is_text(std::string_view head) {
  const auto is_control = [](unsigned char c) { return c < ' ' && (c < '\t' || c > '\r'); };
  // Now and then a transcript holds one, so a few are allowed.
  return static_cast<std::size_t>(std::ranges::count_if(head, is_control)) <= head.size() / 32;
}

Dialect detect_dialect(std::string_view head, bool is_whole, const std::string& file, Quotes quotes,
                       const std::vector<std::string>& header) {
  if (head.starts_with("version https://git-lfs")) {
    throw DataError({.file = file}, "is a Git LFS pointer, not the data", "run `git lfs pull`");
  }
  Dialect dialect{.newline = newline_of(head, is_whole)};
  const std::string_view text = trimmed(head);
  const bool is_array =
      text.starts_with('[') && trimmed(text.substr(1)).find_first_of("{[]\"0123456789") == 0;
  const bool starts_as_json = text.empty() || text.starts_with('{') || is_array;
  // A row may well start with a bracket.
  if (starts_as_json &&
      (header.empty() || is_named(file, {".json", ".ndjson", ".jsonl"}) || text.starts_with("{\""))) {
    const std::string_view first_line = trimmed(text.substr(0, text.find(dialect.newline)));
    const bool spreads = first_line.ends_with('{') || first_line.ends_with(',') || first_line.ends_with('[');
    dialect.format = is_array || spreads ? "json" : "jsonl";
    return dialect;
  }
  if (!is_text(head.substr(0, 4096))) {
    throw DataError({.file = file}, "is not a text file",
                    "save it as jsonl, JSON, CSV or TSV, plain or gzipped");
  }
  if (text.starts_with('<')) {
    throw DataError({.file = file}, "is HTML or XML, not a manifest",
                    "download or export it again as jsonl or CSV");
  }
  // JSON whose first line is something else must not pass for a table.
  const std::string_view second = trimmed(text.substr(std::min(text.find(dialect.newline), text.size())));
  if (second.starts_with("{\"") || is_named(file, {".json", ".ndjson", ".jsonl"})) {
    dialect.format = "jsonl";
    return dialect;
  }
  if (!header.empty()) return dialect_with_names(head, is_whole, dialect, header, quotes);
  return detect_table(head, is_whole, dialect, file, quotes);
}

Dialect detect_value_lines(std::string_view head, bool is_whole, const std::string& file, Quotes quotes) {
  Dialect dialect{.format = "jsonl", .newline = newline_of(head, is_whole)};
  const std::string_view text = trimmed(head);
  const std::string_view line = text.substr(0, text.find(dialect.newline));
  const bool is_cut = !is_whole && line.end() == text.end();
  const bool is_value = is_cut ? line.find_first_of("[\"") == 0 : is_json_value(line);
  // The quoted header of a table with one column is a JSON string too.
  if (!is_value || (line.starts_with('"') && is_named(file, {".csv", ".tsv"})))
    dialect = detect_dialect(head, is_whole, file, quotes);
  dialect.any_values = dialect.format == "jsonl";
  return dialect;
}

}  // namespace shardwave
