#include "shardwave/dataio/metas/open_metas.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/limits.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/index/index_store.h"
#include "shardwave/dataio/io/storage.h"
#include "shardwave/dataio/metas/columnar_metas.h"
#include "shardwave/dataio/metas/nested_index.h"
#include "shardwave/dataio/metas/nested_rows.h"
#include "shardwave/dataio/metas/row_index.h"
#include "shardwave/dataio/options/source_spec.h"
#include "shardwave/dataio/stores/stores.h"

namespace shardwave {
namespace {

/// Text that one thread has read ahead.
struct Window {
  std::uint64_t owner = 0;
  std::uint64_t first_row = 0;
  std::uint64_t end_row = 0;
  std::string text;
};

class IndexedMetas : public MetasFile {
 public:
  IndexedMetas(std::string path, FileStamp stamp, IndexPtr index)
      : path_(std::move(path)),
        absolute_path_(absolute_path(path_)),
        stamp_(stamp),
        index_(std::move(index)),
        address_(checksum(absolute_path_, checksum(record_bytes(stamp_), index_.identity()))) {}

  std::uint64_t rows() const override { return index_.rows(); }
  std::vector<FieldSummary> fields() const override { return index_.fields(); }
  Place place(std::uint64_t row) const override {
    return {.file = path_, .line = index_.line(row), .row = row};
  }
  std::uint64_t identity() const override { return index_.identity(); }
  std::uint64_t stored_bytes() const override { return index_.extent(0, rows()).size; }
  bool has_decimal_commas() const override { return index_.dialect().decimal_commas; }
  const Dialect& dialect() const override { return index_.dialect(); }

  std::string text(std::uint64_t first, std::uint64_t end) const override {
    if (end - first > 1 && index_.extent(first, end).size > kMaxLineBytes)
      return text(first, (first + end) / 2) + text((first + end) / 2, end);
    return read(local_storage(), first, end);
  }

  Json row(std::uint64_t row) const override {
    const std::string text = read(local_storage(), row, row + 1);
    return placing(row, [&] { return index_.syntax().decode(text); });
  }

  Json pick_from(const Storage& storage, std::uint64_t row,
                 std::span<const std::string> names) const override {
    const std::string text = read(storage, row, row + 1);
    return placing(row, [&] { return index_.syntax().pick(text, names); });
  }

  Json pick(std::uint64_t row, std::span<const std::string> names) const override {
    constexpr std::uint64_t kRowsAhead = 256;
    constexpr std::uint64_t kBytesAhead = 1U << 20U;
    thread_local Window window;
    if (window.owner != address_ || row < window.first_row || row >= window.end_row) {
      const bool in_order = window.owner == address_ && row == window.end_row;
      std::uint64_t end = in_order ? std::min(rows(), ((row / kRowsAhead) + 1) * kRowsAhead) : row + 1;
      if (index_.extent(row, end).size > kBytesAhead) end = row + 1;
      window = {address_, row, end, read(local_storage(), row, end)};
    }
    const std::string_view all = window.text;
    const std::string_view text = all.substr(std::min(index_.extent(window.first_row, row).size, all.size()),
                                             index_.extent(row, row + 1).size);
    return placing(row, [&] { return index_.syntax().pick(text, names); });
  }

 private:
  std::string read(const Storage& storage, std::uint64_t first, std::uint64_t end) const {
    TextRef extent = index_.extent(first, end);
    // Only blank lines can make it longer than this.
    extent.size = std::min(extent.size, kMaxLineBytes);
    if (const std::optional<std::string_view> copy = index_.copy_at(extent)) return std::string(*copy);
    std::string text(extent.size, ' ');
    const Cell cell{.file = absolute_path_,
                    .offset = extent.offset,
                    .size = extent.size,
                    .stamp = stamp_,
                    .address = {.column = address_, .cells_before = first, .bytes_before = extent.offset}};
    naming_row(first, [&] { storage.open(cell)->read(0, std::as_writable_bytes(std::span(text))); });
    return text;
  }

  /// Every row was well formed when it was indexed, so one that is not any more is no fault of the data.
  template <class Work>
  Json placing(std::uint64_t row, const Work& work) const {
    try {
      return work();
    } catch (const DataError&) {
      throw IoError(place(row), "no longer matches its index", "touch the file, so that it is indexed again");
    }
  }

  std::string path_;
  std::string absolute_path_;
  FileStamp stamp_;
  RowIndex index_;
  std::uint64_t address_;
};

IndexPtr open_row_index(const std::string& path, FileStamp stamp, const OpenOptions& options,
                        const RowPass& pass) {
  const auto build = [&](IndexWriter& writer) {
    Json summary = options.rows.empty()
                       ? write_row_index(open_file(path), writer, options.observer, pass)
                       : write_nested_rows(open_file(path), options.rows, writer, options.observer);
    check_unchanged_while_indexing(path, stamp);
    return summary;
  };
  return open_index({.source = path,
                     .kind = fmt::format("{}{}", pass.lines == Lines::kObjects ? "metas-2" : "values-1",
                                         key_of_table_options(options)),
                     .inputs = checksum(record_bytes(stamp)),
                     .build = build},
                    options);
}

/// Python and configs may give it as the one text that the flag takes.
std::vector<std::string> header_of(OpenOptions options) {
  const std::string only = options.header.size() == 1 ? options.header[0] : "";
  if (only.find(',') != std::string::npos) option_in(options_of(options), "header").set_text(only);
  return options.header;
}

/// A line of jsonl is a row, even if it is the only one.
bool is_named_as_lines(const std::string& path) {
  const std::string name = lower_case(file_name_of(path));
  return name.find(".jsonl") != std::string::npos || name.find(".ndjson") != std::string::npos;
}

}  // namespace

std::string key_of_table_options(const OpenOptions& options) {
  if (options.header.empty() && options.rows.empty()) return "";
  return fmt::format(" {} {}", to_text(options.header), to_text(options.rows));
}

std::shared_ptr<const MetasFile> open_metas(const std::string& path, const OpenOptions& options,
                                            NotedValues* notes, Lines lines) {
  if (auto columnar = open_columnar_metas(path, options)) return columnar;
  const FileStamp stamp = existing_stamp(path);
  if (!options.header.empty() && !options.rows.empty()) {
    throw UsageError({.file = path},
                     fmt::format("{} is for tables, and {} for JSON", option("header"), option("rows")),
                     "leave out one of them");
  }
  const std::vector<std::string> header = header_of(options);
  const auto open = [&](Quotes quotes) -> std::shared_ptr<const MetasFile> {
    const bool unwraps = lines == Lines::kObjects && !is_named_as_lines(path);
    IndexPtr index = open_row_index(path, stamp, options, {quotes, notes, lines, header, unwraps});
    if (is_nested_index(*index)) return nested_metas(path, std::move(index));
    return std::make_shared<IndexedMetas>(path, stamp, std::move(index));
  };
  try {
    return open(Quotes::kAsTheHeaderShows);
  } catch (const UnquotedTableFault& unquoted) {
    // Python's csv quotes only the cells that need it, and the first of them may lie anywhere.
    try {
      return open(Quotes::kAsInCsv);
    } catch (const DataError& quoted) {
      // The reading that got further is the likelier one.
      if (quoted.place().line > unquoted.place().line) throw;
    }
    throw;
  }
}

}  // namespace shardwave
