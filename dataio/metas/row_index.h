#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/core/progress.h"
#include "shardwave/dataio/index/index_writer.h"
#include "shardwave/dataio/io/byte_source.h"
#include "shardwave/dataio/metas/dialect.h"
#include "shardwave/dataio/metas/row_syntax.h"

namespace shardwave {

struct RowPass {
  Quotes quotes = Quotes::kAsTheHeaderShows;
  /// Gets the values that it asks for.
  NotedValues* notes = nullptr;
  Lines lines = Lines::kObjects;
  /// As in OpenOptions.
  std::vector<std::string> header;
  /// Whether a file such as {"data": [...]} gets an index for nested_metas(), and not for RowIndex.
  bool unwraps = false;
};

/// A fault in a table whose quotes were taken for text. Quotes::kAsInCsv may get past it.
class UnquotedTableFault : public DataError {
 public:
  explicit UnquotedTableFault(const DataError& fault) : DataError(fault) {}
};

/// Checks every row of a metas file, in parallel, and writes where each lies. Returns the index's summary.
Json write_row_index(const ByteSourcePtr& source, IndexWriter& writer, const Observer& observer,
                     const RowPass& pass = {});

/// What write_row_index() wrote. Thread-safe.
class RowIndex {
 public:
  explicit RowIndex(IndexPtr index);

  std::uint64_t rows() const { return starts_.size() - 1; }
  std::vector<FieldSummary> fields() const;
  std::uint64_t identity() const { return identity_; }
  const Dialect& dialect() const { return dialect_; }
  const RowSyntax& syntax() const { return *syntax_; }

  /// Where the text of the rows from `first` on lies, up to the start of the row `end`.
  TextRef extent(std::uint64_t first, std::uint64_t end) const;
  /// The text of a source that had to be inflated or converted. Other extents are in the source itself.
  std::optional<std::string_view> copy_at(TextRef extent) const;
  std::uint64_t line(std::uint64_t row) const;

 private:
  IndexPtr index_;
  Records<std::uint64_t> starts_;
  Records<char> copy_;
  std::uint64_t identity_;
  Dialect dialect_;
  std::unique_ptr<RowSyntax> syntax_;
};

}  // namespace shardwave
