#include "shardwave/dataio/metas/table_rows.h"

#include <fmt/core.h>
#include <fmt/ranges.h>
#include <simdjson.h>

#include <algorithm>
#include <set>
#include <utility>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/limits.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave {
namespace {

constexpr std::size_t kNone = std::string_view::npos;
constexpr const char* kQuoteRemedy = "put quotes around the whole cell, and double each quote inside it";

/// The quote that ends a cell whose content starts at `from`.
std::size_t closing_quote(std::string_view text, std::size_t from) {
  for (std::size_t at = text.find('"', from); at != kNone; at = text.find('"', at + 2)) {
    if (at + 1 == text.size() || text[at + 1] != '"') return at;
  }
  return kNone;
}

/// Python's csv module and pandas quote a TSV cell with a quote or CR in it. No ordinary text looks like
/// that.
TableCell unquoted_if_escaped(std::string_view cell) {
  const bool escaped = cell.size() > 2 && cell.front() == '"' && closing_quote(cell, 1) == cell.size() - 1 &&
                       cell.find_first_of("\"\r", 1) < cell.size() - 1;
  return escaped ? TableCell{cell.substr(1, cell.size() - 2), true} : TableCell{cell};
}

struct CellEnd {
  TableCell cell;
  /// Of the delimiter or line break after it, or the size of the text.
  std::size_t end = 0;
};

/// Empty if the cell's quote is still open at the end of `text`.
std::optional<CellEnd> read_cell(std::string_view text, std::size_t start, const Dialect& dialect) {
  const auto end_from = [&](std::size_t at) {
    while (at < text.size() && text[at] != dialect.delimiter && text[at] != dialect.newline) ++at;
    return at;
  };
  const std::size_t first = text.find_first_not_of(' ', start);
  if (dialect.quoting && first != kNone && text[first] == '"' && (first == start || dialect.padded)) {
    const std::size_t last = closing_quote(text, first + 1);
    if (last == kNone) return std::nullopt;
    const std::size_t end = end_from(last + 1);
    if (const std::string_view extra = trimmed(text.substr(last + 1, end - last - 1)); !extra.empty()) {
      throw DataError({},
                      fmt::format("a quoted cell goes on after its closing quote, with '{}'", excerpt(extra)),
                      kQuoteRemedy);
    }
    return CellEnd{{text.substr(first + 1, last - first - 1), true}, end};
  }
  const std::size_t end = end_from(start);
  std::string_view cell = text.substr(start, end - start);
  while (cell.ends_with('\r')) cell.remove_suffix(1);
  if (dialect.padded) cell = trimmed(cell);
  return CellEnd{dialect.quoting ? TableCell{cell} : unquoted_if_escaped(cell), end};
}

/// Where the record with which `text` starts ends. Empty if a quote is still open at the end of `text`.
std::optional<std::size_t> record_end(std::string_view text, const Dialect& dialect) {
  const std::string_view line = text.substr(0, text.find(dialect.newline));
  if (!dialect.quoting || line.find('"') == kNone) return line.size();
  for (std::size_t start = 0;;) {
    const std::optional<CellEnd> cell = read_cell(text, start, dialect);
    if (!cell) return std::nullopt;
    if (cell->end == text.size() || text[cell->end] == dialect.newline) return cell->end;
    start = cell->end + 1;
  }
}

/// The words of a line, of which the last field takes all that are left unless it is a list.
std::vector<TableCell> words_of_record(std::string_view text, const Dialect& dialect) {
  std::vector<TableCell> cells;
  for (text = trimmed(text.substr(0, text.find(dialect.newline)));
       !text.empty() && cells.size() < kMaxFields;) {
    const bool is_last = !dialect.cells.has_list && cells.size() + 1 == dialect.cells.names.size();
    cells.push_back({text.substr(0, is_last ? kNone : text.find_first_of(" \t"))});
    text = trimmed(text.substr(cells.back().text.size()));
  }
  return cells;
}

void require_utf8(std::string_view text) {
  if (!simdjson::validate_utf8(text.data(), text.size())) {
    throw DataError({}, "the text is not UTF-8 (Windows-1252, perhaps)", "save the file as UTF-8");
  }
}

class TableRows : public RowSyntax {
 public:
  explicit TableRows(Dialect dialect) : dialect_(std::move(dialect)), names_(dialect_.cells.names) {
    require_utf8(dialect_.header);
    if (!names_.empty()) return;
    for (const TableCell& cell : cells_of(dialect_.header, dialect_))
      names_.emplace_back(trimmed(cell.value()));
    while (!names_.empty() && names_.back().empty()) names_.pop_back();
    std::set<std::string_view> seen;
    for (std::size_t i = 0; i < names_.size(); ++i) {
      if (names_[i].empty()) names_[i] = fmt::format("column_{}", i + 1);
      if (!seen.insert(names_[i]).second) {
        throw DataError({}, fmt::format("the header has '{}' twice", excerpt(names_[i])),
                        "rename one of them");
      }
    }
  }

  std::optional<RowText> next_row(RowCursor& cursor) const override {
    // Files that were joined with cat repeat their header.
    const auto is_header = [&](std::string_view text) {
      return text.substr(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0) == dialect_.header;
    };
    std::optional<RowText> row = next_record(cursor, dialect_);
    while (row && names_.size() > 1 && is_header(row->text)) row = next_record(cursor, dialect_);
    if (row && dialect_.header.empty() && row->text.starts_with(kByteOrderMark))
      row->text.remove_prefix(kByteOrderMark.size());
    return row;
  }

  void check(std::span<const RowText> rows, FieldTally& tally) const override {
    for (const RowText& row : rows) {
      require_utf8(row.text);
      const std::vector<TableCell> cells = fitting_cells(row.text);
      tally.start_row();
      for (std::size_t i = 0; i < names_.size(); ++i) {
        const TableCell& cell = cells[i];
        if (is_list(i)) {
          FieldNotes* notes = tally.add(names_[i], true);
          if (notes != nullptr) notes->set_odd(tally.row());
          continue;
        }
        FieldNotes* notes = tally.add(names_[i], !cell.text.empty());
        if (notes != nullptr && !cell.text.empty())
          notes->set_text(tally.row(), cell.quoted ? std::string_view(cell.value()) : cell.text);
      }
    }
  }

  Json decode(std::string_view text) const override {
    const std::vector<TableCell> cells = fitting_cells(text);
    Json::object_t row;
    row.reserve(names_.size());
    for (std::size_t i = 0; i < names_.size(); ++i) row.emplace_back(names_[i], value_of(cells, i));
    return row;
  }

  Json pick(std::string_view text, std::span<const std::string> names) const override {
    const std::vector<TableCell> cells = fitting_cells(text);
    Json::array_t values(names.size());
    for (std::size_t i = 0; i < names.size(); ++i) {
      const auto found = std::ranges::find(names_, names[i]);
      if (found != names_.end())
        values[i] = value_of(cells, static_cast<std::size_t>(found - names_.begin()));
    }
    return values;
  }

 private:
  bool is_list(std::size_t field) const { return dialect_.cells.has_list && field + 1 == names_.size(); }

  Json value_of(std::span<const TableCell> cells, std::size_t field) const {
    if (!is_list(field)) return cells[field].text.empty() ? Json() : Json(cells[field].value());
    Json items = Json::array();
    for (const TableCell& cell : cells.subspan(field)) {
      if (!trimmed(cell.text).empty()) items.push_back(cell.value());
    }
    return items;
  }

  /// For a row with so many cells.
  std::string ragged_remedy(std::size_t cells) const {
    constexpr std::size_t kMostNamesShown = 16;
    const auto is_odd = [](const std::string& name) { return name.find_first_of(",'") != kNone; };
    if (names_.size() > kMostNamesShown || std::ranges::any_of(names_, is_odd)) return "";
    std::vector<std::string> names = names_;
    for (std::size_t i = cells; i < names.size(); ++i) names[i] += '?';
    if (cells > names.size()) names.back() += "[]";
    return fmt::format("; or, if {}, pass {}",
                       cells > names.size() ? "the last field is a list" : "rows may end early",
                       option("header", fmt::format("{}", fmt::join(names, ","))));
  }

  std::vector<TableCell> fitting_cells(std::string_view text) const {
    std::vector<TableCell> cells = cells_of(text, dialect_);
    while (cells.size() > names_.size() && trimmed(cells.back().text).empty()) cells.pop_back();
    if (cells.size() < names_.size() && cells.size() + dialect_.cells.optional >= names_.size())
      cells.resize(names_.size());
    if (cells.size() == names_.size() || (cells.size() > names_.size() && dialect_.cells.has_list))
      return cells;
    const char* remedy = "give the row every cell, even empty ones, or remove it";
    if (cells.size() > names_.size()) {
      remedy = dialect_.quoting ? "put quotes around a cell or decimal number that holds the delimiter"
                                : "take the delimiter out of the cell that holds it";
    }
    const auto opens_quote = [](const TableCell& cell) { return cell.text.starts_with('"'); };
    if (!dialect_.quoting && std::ranges::any_of(cells, opens_quote)) {
      remedy =
          "fix the row; quotes hide delimiters and line breaks only if the whole file is quoted as CSV is";
    }
    throw DataError({},
                    fmt::format("the row has {} cell{}, but the header has {}", cells.size(),
                                cells.size() == 1 ? "" : "s", names_.size()),
                    remedy + ragged_remedy(cells.size()));
  }

  Dialect dialect_;
  std::vector<std::string> names_;
};

}  // namespace

std::string TableCell::value() const {
  if (!quoted) return std::string(text);
  std::string result;
  result.reserve(text.size());
  for (std::size_t i = 0; i < text.size(); i += text[i] == '"' ? 2 : 1) result += text[i];
  return result;
}

std::optional<RowText> next_record(RowCursor& cursor, const Dialect& dialect) {
  const auto is_filler = [&](char c) {
    return c == ' ' || c == '\t' || c == '\r' || c == '\n' || c == dialect.delimiter;
  };
  while (!cursor.rest.empty()) {
    const std::optional<std::size_t> end = record_end(cursor.rest, dialect);
    if (!cursor.is_last && end.value_or(cursor.rest.size()) == cursor.rest.size()) break;
    if (!end) throw DataError({}, "a quote in this row is never closed", kQuoteRemedy);
    RowText row{cursor.rest.substr(0, *end), cursor.line};
    cursor.line += 1 + static_cast<std::uint64_t>(std::ranges::count(row.text, dialect.newline));
    cursor.rest.remove_prefix(std::min(*end + 1, cursor.rest.size()));
    while (row.text.ends_with('\r')) row.text.remove_suffix(1);
    if (!std::ranges::all_of(row.text, is_filler)) return row;
  }
  return std::nullopt;
}

std::vector<TableCell> cells_of(std::string_view text, const Dialect& dialect) {
  if (dialect.delimiter == ' ' && !dialect.cells.names.empty()) return words_of_record(text, dialect);
  std::vector<TableCell> cells;
  cells.reserve(16);
  for (std::size_t start = 0; cells.size() < kMaxFields;) {
    const std::optional<CellEnd> cell = read_cell(text, start, dialect);
    if (!cell) throw DataError({}, "a quote in this row is never closed", kQuoteRemedy);
    cells.push_back(cell->cell);
    if (cell->end == text.size() || text[cell->end] == dialect.newline) return cells;
    start = cell->end + 1;
  }
  throw DataError({}, fmt::format("the row has more than {} cells", kMaxFields),
                  "check that it is the right file");
}

std::unique_ptr<RowSyntax> table_rows(const Dialect& dialect) { return std::make_unique<TableRows>(dialect); }

}  // namespace shardwave
