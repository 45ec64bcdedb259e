#include "shardwave/dataio/metas/row_index.h"

#include <fmt/core.h>

#include <algorithm>
#include <exception>
#include <utility>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/limits.h"
#include "shardwave/dataio/core/ordered_map.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/io/text_stream.h"
#include "shardwave/dataio/metas/json_rows.h"
#include "shardwave/dataio/metas/likely_rows.h"
#include "shardwave/dataio/metas/nested_rows.h"
#include "shardwave/dataio/metas/table_rows.h"

namespace shardwave {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Dialect, format, newline, delimiter, quoting, padded, decimal_commas,
                                   header)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CellNames, names, optional, has_list)

namespace {

/// Small enough to stay in a core's cache from reading to parsing.
constexpr std::size_t kChunkBytes = 256U << 10U;
constexpr std::size_t kHeadBytes = 1U << 20U;

/// Rows follow each other line by line from one mark to the next.
struct LineMark {
  std::uint64_t row = 0;
  std::uint64_t line = 0;
};

struct Chunk {
  /// On the heap, so that `rows` stay valid when the chunk moves.
  std::unique_ptr<std::string> text;
  /// Of `text` in the whole text.
  std::uint64_t offset = 0;
  std::vector<RowText> rows;
  std::vector<std::uint64_t> hashes;
  FieldTally tally;
  /// What stopped the reading after these rows. It waits its turn, so that the first fault is the one
  /// reported.
  std::exception_ptr fault;
};

std::unique_ptr<RowSyntax> syntax_of(const Dialect& dialect) {
  return dialect.is_table() ? table_rows(dialect) : json_rows(dialect);
}

Dialect dialect_in(const Json& summary) {
  auto dialect = nlohmann::json(summary.at("dialect")).get<Dialect>();
  dialect.any_values = summary.value("any_values", false);
  if (summary.contains("cells")) dialect.cells = nlohmann::json(summary.at("cells")).get<CellNames>();
  return dialect;
}

/// One object cannot have a line that ends in a brace above one that starts with a brace.
bool may_be_lone_object(std::string_view head) {
  for (std::size_t at = head.find('\n'); at != std::string_view::npos; at = head.find('\n', at + 1)) {
    const std::size_t next = head.find_first_not_of(" \t\r\n", at);
    if (next == std::string_view::npos) break;
    if (head[next] == '{' && trimmed(head.substr(0, at)).ends_with('}')) return false;
    at = next;
  }
  return trimmed(head).starts_with('{');
}

[[noreturn]] void throw_too_long() {
  throw DataError({}, fmt::format("the row is longer than the limit of {} MiB", kMaxLineBytes >> 20U),
                  fmt::format("check for an open quote or bracket, keep large values in files of their own, "
                              "or lead to rows inside it with {}",
                              option("rows")));
}

class Builder {
 public:
  Builder(const ByteSourcePtr& source, IndexWriter& writer, const Observer& observer, RowPass pass)
      : source_(source),
        writer_(writer),
        stream_(source),
        verbatim_offset_(stream_.verbatim_offset()),
        observer_(observer),
        pass_(std::move(pass)),
        starts_(writer.section("starts")),
        lines_(writer.section("lines")),
        copy_(writer.section("copy")) {
    if (pass_.notes != nullptr) pass_.notes->start(writer.spill_folder());
  }

  Json build() {
    read_preamble();
    if (const std::string path = wrapped_rows(); !path.empty())
      return write_nested_rows(source_, path, writer_, observer_);
    try {
      ordered_map([&] { return next_chunk(); }, [&](Chunk chunk) { return checked(std::move(chunk)); },
                  [&](const Chunk& chunk) { add(chunk); });
    } catch (const DataError& fault) {
      if (!dialect_.quoting && fault.place().line) throw UnquotedTableFault(fault);
      throw;
    }
    starts_.add(end_);
    Json fields = Json::array();
    for (const FieldSummary& field : tally_.fields()) fields.push_back({field.name, field.filled});
    const nlohmann::json dialect = dialect_;
    Json summary{{"dialect", Json(dialect)},
                 {"any_values", dialect_.any_values},
                 {"fields", fields},
                 {"identity", checksum(dialect.dump(), hashes_.value())}};
    if (dialect_.cells.is_plain()) return summary;
    const nlohmann::json cells = dialect_.cells;
    summary["cells"] = Json(cells);
    summary["identity"] = checksum(cells.dump(), summary["identity"]);
    return summary;
  }

 private:
  /// Returns `work()`, and places a fault at the value that `line` has by then.
  template <class Work>
  auto placing(const std::uint64_t& line, const Work& work) const {
    try {
      return work();
    } catch (const DataError& error) {
      throw DataError({.file = stream_.name(), .line = line}, error.finding(), error.remedy());
    }
  }

  void read_preamble() {
    while (pending_.size() < kHeadBytes && !cursor_.is_last)
      cursor_.is_last = !stream_.append_to(pending_, kChunkBytes);
    dialect_ = pass_.lines == Lines::kAnyValues
                   ? detect_value_lines(pending_, cursor_.is_last, stream_.name(), pass_.quotes)
                   : detect_dialect(pending_, cursor_.is_last, stream_.name(), pass_.quotes, pass_.header);
    if (!pass_.header.empty() && !dialect_.is_table()) {
      throw UsageError({.file = stream_.name()}, "is JSON, whose fields have their names",
                       fmt::format("leave out {}", option("header")));
    }
    offset_ = dialect_.preamble_bytes;
    cursor_.line +=
        static_cast<std::uint64_t>(std::ranges::count(pending_.substr(0, offset_), dialect_.newline));
    pending_.erase(0, offset_);
    syntax_ = placing(cursor_.line, [&] { return syntax_of(dialect_); });
  }

  /// The way to the rows, if the file is one object around them.
  std::string wrapped_rows() const {
    if (!pass_.unwraps || dialect_.is_table() || !may_be_lone_object(pending_)) return "";
    try {
      return rows_of_lone_document(source_, observer_);
    } catch (const DataError& fault) {
      // The parser of rows knows the cause of a fault of syntax best, if the file is not too long for it.
      if (!fault.place().line || !cursor_.is_last) throw;
      return "";
    }
  }

  std::optional<Chunk> next_chunk() {
    if (finished_) return std::nullopt;
    Chunk chunk{.text = std::make_unique<std::string>(), .offset = offset_};
    try {
      fill(chunk);
      finished_ = cursor_.is_last;
    } catch (const Error&) {
      chunk.fault = std::current_exception();
      finished_ = true;
    }
    return chunk;
  }

  void fill(Chunk& chunk) {
    // A row that needs many reads is searched anew after each, so they double in size.
    const std::size_t more =
        std::max(kChunkBytes, std::min(pending_.size(), kMaxLineBytes - pending_.size()));
    std::string& text = *chunk.text;
    text.reserve(pending_.size() + more);
    text = pending_;
    cursor_.is_last = cursor_.is_last || !stream_.append_to(text, more);
    cursor_.rest = text;
    chunk.rows.reserve(kChunkBytes / 64);
    placing(cursor_.line, [&] {
      syntax_->take_rows(cursor_, chunk.rows);
      if (cursor_.rest.size() > kMaxLineBytes) throw_too_long();
    });
    offset_ += text.size() - cursor_.rest.size();
    pending_ = cursor_.rest;
    observer_.progress({"indexing", "bytes", stream_.source_bytes_read(), stream_.source_bytes()});
  }

  FieldTally tally_for(const Chunk& chunk) const {
    return pass_.notes != nullptr ? FieldTally(pass_.notes->what(), chunk.rows.size()) : FieldTally();
  }

  void check(std::span<const RowText> rows, FieldTally& tally) const {
    if (std::ranges::any_of(rows, [](const RowText& row) { return row.text.size() > kMaxLineBytes; }))
      throw_too_long();
    syntax_->check(rows, tally);
  }

  Chunk checked(Chunk chunk) const {
    try {
      chunk.tally = tally_for(chunk);
      check(chunk.rows, chunk.tally);
    } catch (const DataError&) {
      // Taken one by one, the rows show the fault's line and cause.
      chunk.tally = tally_for(chunk);
      for (const RowText& row : chunk.rows) placing(row.line, [&] { check({&row, 1}, chunk.tally); });
    }
    if (chunk.fault) std::rethrow_exception(chunk.fault);
    chunk.hashes.reserve(chunk.rows.size());
    for (const RowText& row : chunk.rows) chunk.hashes.push_back(checksum(row.text));
    return chunk;
  }

  void add(const Chunk& chunk) {
    if (chunk.rows.empty()) return;
    std::vector<std::uint64_t> starts;
    starts.reserve(chunk.rows.size());
    for (const RowText& row : chunk.rows) {
      if (row.line != next_line_) lines_.add(LineMark{rows_, row.line});
      next_line_ = row.line + 1;
      ++rows_;
      starts.push_back(verbatim_offset_ ? *verbatim_offset_ + chunk.offset +
                                              static_cast<std::uint64_t>(row.text.data() - chunk.text->data())
                                        : copy_.add_text(row.text).offset);
    }
    end_ = starts.back() + chunk.rows.back().text.size();
    starts_.append(std::as_bytes(std::span(starts)));
    hashes_.add(std::as_bytes(std::span(chunk.hashes)));
    placing(chunk.rows.back().line, [&] { tally_.merge(chunk.tally); });
    if (pass_.notes != nullptr) pass_.notes->add_run(chunk.rows.size(), chunk.tally.notes());
  }

  ByteSourcePtr source_;
  IndexWriter& writer_;
  TextStream stream_;
  std::optional<std::uint64_t> verbatim_offset_;
  const Observer& observer_;
  RowPass pass_;
  Dialect dialect_;
  std::unique_ptr<RowSyntax> syntax_;

  // The first stage's.
  std::string pending_;
  std::uint64_t offset_ = 0;
  RowCursor cursor_;
  bool finished_ = false;

  // The last stage's.
  SectionWriter& starts_;
  SectionWriter& lines_;
  SectionWriter& copy_;
  FieldTally tally_;
  RunningChecksum hashes_;
  std::uint64_t rows_ = 0;
  std::uint64_t next_line_ = 0;
  std::uint64_t end_ = 0;
};

}  // namespace

Json write_row_index(const ByteSourcePtr& source, IndexWriter& writer, const Observer& observer,
                     const RowPass& pass) {
  return Builder(source, writer, observer, pass).build();
}

RowIndex::RowIndex(IndexPtr index)
    : index_(std::move(index)),
      starts_(index_->records<std::uint64_t>("starts")),
      copy_(index_->records<char>("copy")),
      identity_(index_->summary().at("identity")),
      dialect_(dialect_in(index_->summary())),
      syntax_(syntax_of(dialect_)) {}

std::vector<FieldSummary> RowIndex::fields() const {
  std::vector<FieldSummary> fields;
  for (const Json& field : index_->summary().at("fields")) fields.push_back({field.at(0), field.at(1)});
  return fields;
}

TextRef RowIndex::extent(std::uint64_t first, std::uint64_t end) const {
  return {starts_[first], starts_[end] - starts_[first]};
}

std::optional<std::string_view> RowIndex::copy_at(TextRef extent) const {
  return copy_.size() == 0 ? std::nullopt : std::optional(extent.in(copy_));
}

std::uint64_t RowIndex::line(std::uint64_t row) const {
  const auto section = index_->records<LineMark>("lines");
  const std::span<const LineMark> marks = section.range(0, section.size());
  const auto after = std::ranges::upper_bound(marks, row, {}, &LineMark::row);
  const LineMark& mark = section[static_cast<std::uint64_t>(after - marks.begin()) - 1];
  return mark.line + (row - mark.row);
}

}  // namespace shardwave
