#include "shardwave/dataio/metas/table_header.h"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <set>
#include <utility>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/table/file_names.h"

namespace shardwave {
namespace {

constexpr std::size_t kMostHeaderRows = 5;

[[noreturn]] void refuse_header_option(const std::string& finding) {
  throw UsageError(
      {}, fmt::format("{} {}", option("header"), finding),
      fmt::format("name each column once, as in {}", option("header", "path,text,note?,tags[]")));
}

CellNames parse_header_option(const std::vector<std::string>& header) {
  CellNames cells;
  for (const std::string& written : header) {
    std::string_view name = trimmed(written);
    if (cells.has_list) refuse_header_option("has a name after its list");
    cells.has_list = name.ends_with("[]");
    const bool is_optional = cells.has_list || name.ends_with('?');
    if (is_optional) name.remove_suffix(cells.has_list ? 2 : 1);
    if (!is_optional && cells.optional > 0) refuse_header_option("has a name without ? after one with it");
    if (name.empty() || valid_utf8(name) != name)
      refuse_header_option("has a name that is empty, or not UTF-8");
    if (std::ranges::count(cells.names, name) > 0) refuse_header_option(fmt::format("has '{}' twice", name));
    cells.optional += is_optional ? 1 : 0;
    cells.names.emplace_back(name);
  }
  return cells;
}

/// The file as one delimiter shows it.
struct NamedReading {
  Dialect dialect;
  std::vector<SampledRecord> records;
  /// Of the records.
  double fitting_share = 0;
  double divided_share = 0;
};

bool is_remark(const SampledRecord& record) {
  return record.row.text.starts_with("# ") || record.row.text.starts_with("sep=");
}

NamedReading read_named(std::string_view head, bool is_whole, Dialect dialect, char delimiter,
                        Quotes quotes) {
  dialect.delimiter = delimiter;
  dialect.format = delimiter == '\t' ? "tsv" : "csv";
  dialect.quoting = false;
  std::vector<SampledRecord> records = sample_records(head, is_whole, dialect);
  std::erase_if(records, is_remark);
  const auto all_rows = [&](const auto& holds) {
    return !records.empty() &&
           std::ranges::all_of(records, [&](const SampledRecord& record) { return holds(record.row.text); });
  };
  dialect.padded = all_rows([&](std::string_view text) {
    return text.substr(std::min(text.find(delimiter), text.size())).starts_with(std::string{delimiter, ' '});
  });
  // Between tabs or bars a quote is text, unless the writer quoted every row.
  dialect.quoting = delimiter == ',' || delimiter == ';' || quotes == Quotes::kAsInCsv ||
                    all_rows([](std::string_view text) { return text.starts_with('"'); });
  NamedReading reading{.dialect = dialect, .records = sample_records(head, is_whole, dialect)};
  const CellNames& cells = dialect.cells;
  const auto share = [&](const auto& holds) {
    const auto count = std::ranges::count_if(
        reading.records, [&](const SampledRecord& record) { return !is_remark(record) && holds(record); });
    const auto all = std::ranges::count_if(reading.records, std::not_fn(is_remark));
    return all == 0 ? 0 : static_cast<double>(count) / static_cast<double>(all);
  };
  reading.divided_share = share([](const SampledRecord& record) { return record.width > 1; });
  reading.fitting_share = share([&](const SampledRecord& record) {
    return record.width + cells.optional >= cells.names.size() &&
           (cells.has_list || record.cells.size() <= cells.names.size());
  });
  return reading;
}

/// Lines such as "id some words", whose first word has no other delimiter.
bool is_divided_by_blanks(const NamedReading& reading) {
  return std::ranges::all_of(reading.records, [](const SampledRecord& record) {
    const std::string_view text = trimmed(record.row.text);
    return text.find('\t') == std::string_view::npos && text.find_first_of(",;|") >= text.find(' ');
  });
}

/// The file may have a header all the same.
bool is_own_header(const SampledRecord& record, const std::vector<std::string>& names) {
  std::size_t same = 0;
  for (std::size_t i = 0; i < std::min(names.size(), record.cells.size()); ++i)
    same += lower_case(record.cells[i]) == lower_case(names[i]) ? 1 : 0;
  return 2 * same > names.size() || (!record.has_values() && record.usual_names() > 1);
}

void skip_preamble(std::string_view head, NamedReading& reading) {
  const auto skip = [&](const SampledRecord& record) {
    reading.dialect.preamble_bytes = static_cast<std::uint64_t>(record.row.text.end() - head.begin());
  };
  const std::vector<std::string>& names = reading.dialect.cells.names;
  const SampledRecord* title = nullptr;
  bool may_be_title = true;
  for (const SampledRecord& record :
       std::span(reading.records).first(std::min(reading.records.size(), kMaxTitleRecords))) {
    if (is_remark(record)) {
      if (title == nullptr) skip(record);
    } else if (is_own_header(record, names)) {
      reading.dialect.header = record.row.text;
      skip(record);
      return;
    } else if (record.cells.size() > 1 || names.size() == 1) {
      // Without a header below it, only words above a blank line are a title.
      if (title != nullptr && may_be_title && record.after_gap) skip(*title);
      return;
    } else {
      title = &record;
      may_be_title = may_be_title && record.has_phrase() && !record.names_audio();
    }
  }
}

bool has_name_twice(const std::vector<std::string>& names) {
  std::set<std::string_view> seen;
  return std::ranges::any_of(
      names, [&](const std::string& name) { return !name.empty() && !seen.insert(name).second; });
}

/// pandas writes the names of the index on a line of their own, below the others.
bool names_only_the_index(const SampledRecord& record, const SampledRecord& top) {
  return record.width == top.width && record.cells.size() < top.cells.size() && record.cells.size() <= 3 &&
         !record.has_values() && (record.cells.size() == 1 || top.cells[record.cells.size() - 1].empty());
}

StackedHeader joined_rows(std::span<const SampledRecord> rows, const SampledRecord* index) {
  const SampledRecord& last = index != nullptr ? *index : rows.back();
  StackedHeader header{.text = {rows.front().row.text.begin(), last.row.text.end()}};
  for (std::size_t i = 0; i < rows.front().cells.size(); ++i) {
    std::vector<std::string_view> parts;
    for (const SampledRecord& row : rows) {
      if (i < row.cells.size() && !row.cells[i].empty()) parts.push_back(row.cells[i]);
    }
    if (index != nullptr && i < index->cells.size()) parts = {index->cells[i]};
    header.names.push_back(parts.empty() ? fmt::format("column_{}", i + 1)
                                         : fmt::format("{}", fmt::join(parts, ".")));
  }
  return header;
}

}  // namespace

Dialect dialect_with_names(std::string_view head, bool is_whole, const Dialect& lines,
                           const std::vector<std::string>& header, Quotes quotes) {
  Dialect named = lines;
  named.cells = parse_header_option(header);
  const std::optional<char> declared = declared_delimiter(head);
  std::vector<NamedReading> readings;
  for (const char delimiter : declared ? std::string(1, *declared) : std::string("\t|;,"))
    readings.push_back(read_named(head, is_whole, named, delimiter, quotes));
  const bool has_one_name = named.cells.names.size() == 1 && !named.cells.has_list;
  NamedReading& best = *std::ranges::max_element(readings, {}, [&](const NamedReading& reading) {
    return std::pair(has_one_name || reading.divided_share > 0 ? reading.fitting_share : 0,
                     reading.divided_share);
  });
  if (!declared && !has_one_name && (best.fitting_share < 0.9 || best.divided_share == 0) &&
      is_divided_by_blanks(readings.front())) {
    best.dialect = named;
    best.dialect.format = "csv";
    best.dialect.delimiter = ' ';
    best.dialect.quoting = false;
    best.dialect.cells.optional = std::max<std::size_t>(named.cells.optional, 1);
    best.records = sample_records(head, is_whole, best.dialect);
  }
  skip_preamble(head, best);
  best.dialect.decimal_commas = best.dialect.delimiter == ';' ||
                                std::ranges::any_of(best.records, &SampledRecord::shows_decimal_commas);
  return best.dialect;
}

std::optional<StackedHeader> stacked_header(std::span<const SampledRecord> records) {
  if (records.size() < 3 || records.front().has_values()) return std::nullopt;
  const SampledRecord& top = records.front();
  const bool repeats = has_name_twice(top.cells);
  if (!repeats && !(top.cells.front().empty() && records[1].cells.front().empty())) return std::nullopt;
  for (std::size_t count = 2; count <= std::min(kMostHeaderRows, records.size() - 1); ++count) {
    const std::span<const SampledRecord> rows = records.first(count);
    if (rows.back().width != top.width || rows.back().names_audio()) break;
    const bool has_index = names_only_the_index(records[count], top);
    // Without that line, only the values below tell where the header ends.
    if (!has_index && (!repeats || rows.back().has_values() || !records[count].has_values())) continue;
    StackedHeader header = joined_rows(rows, has_index ? &records[count] : nullptr);
    if (!has_name_twice(header.names)) return header;
  }
  return std::nullopt;
}

bool has_list_at_end(std::span<const SampledRecord> records, const Dialect& dialect) {
  constexpr std::string_view kListNames =
      " tags labels genres classes categories keywords instruments moods ";
  const std::vector<std::string>& names = records.front().cells;
  // A comma too many is more likely to be one in a caption.
  if (dialect.delimiter != '\t' ||
      kListNames.find(fmt::format(" {} ", lower_case(names.back()))) == std::string_view::npos)
    return false;
  std::size_t longer = 0;
  for (const SampledRecord& record : records) {
    if (record.cells.size() <= names.size()) continue;
    if (record.row.text.find('"') != std::string_view::npos) return false;
    ++longer;
  }
  return 20 * longer >= records.size();
}

std::string likely_header(const SampledRecord& record) {
  std::vector<std::string> names;
  for (std::size_t i = 0; i < record.width; ++i) {
    const std::string cell = i < record.cells.size() ? record.cells[i] : "";
    std::string name = i == 0 ? "id" : "";
    if (cell.find(' ') != std::string::npos) name = "text";
    if (has_audio_suffix(cell)) name = "path";
    const bool is_free = !name.empty() && std::ranges::count(names, name) == 0;
    names.push_back(is_free ? name : fmt::format("column_{}", i + 1));
  }
  if (names.size() == 1 && names.front() == "text") return "id,text";
  return fmt::format("{}", fmt::join(names, ","));
}

}  // namespace shardwave
