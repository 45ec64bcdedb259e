#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "shardwave/dataio/core/json_fwd.h"
#include "shardwave/dataio/metas/metas.h"

namespace shardwave {

/// So many bytes must be readable after the text of a row, since simdjson reads in whole vectors.
inline constexpr std::size_t kRowPadding = 64;
inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

/// Counts the rows that fill each field. One thread at a time.
class FieldTally {
 public:
  void start_row() {
    ++row_;
    expected_ = 0;
  }
  /// Throws DataError beyond kMaxFields names.
  void add(std::string_view name, bool filled) {
    // Most rows have the fields of the row before, in the same order.
    const std::size_t at =
        expected_ < fields_.size() && fields_[expected_].name == name ? expected_ : find(name);
    expected_ = at + 1;
    if (!filled || last_filled_in_[at] == row_) return;
    last_filled_in_[at] = row_;
    ++fields_[at].filled;
  }
  void merge(const FieldTally& later) { merge(later.fields_); }
  void merge(const std::vector<FieldSummary>& later);
  const std::vector<FieldSummary>& fields() const { return fields_; }

 private:
  std::size_t find(std::string_view name);

  std::vector<FieldSummary> fields_;
  std::vector<std::uint64_t> last_filled_in_;
  std::unordered_map<std::string, std::size_t> positions_;
  std::uint64_t row_ = 0;
  std::size_t expected_ = 0;
};

/// How far the search for rows has come.
struct RowCursor {
  /// The text from there on, as far as it has been read.
  std::string_view rest;
  /// Whether the file ends with `rest`.
  bool is_last = false;
  std::uint64_t line = 1;
  /// Brackets around the rows that are open.
  int depth = 0;
};

struct RowText {
  std::string_view text;
  std::uint64_t line = 0;
};

/// How one file spells its rows. Thread-safe. Its DataErrors have no place: the caller knows that.
class RowSyntax {
 public:
  virtual ~RowSyntax() = default;

  /// Moves past the next row. If there is no whole one, or on a fault, it stops where that would start.
  virtual std::optional<RowText> next_row(RowCursor& cursor) const = 0;
  /// Throws unless the row is well formed.
  virtual void check(std::string_view row, FieldTally& tally) const = 0;

  /// `text` is a row and whatever lies between it and the next.
  virtual Json decode(std::string_view text) const = 0;
  /// As Metas::pick.
  virtual Json pick(std::string_view text, std::span<const std::string> names) const = 0;
};

}  // namespace shardwave
