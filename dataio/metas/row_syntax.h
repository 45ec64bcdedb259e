#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "shardwave/dataio/core/json_fwd.h"
#include "shardwave/dataio/metas/noted_values.h"
#include "shardwave/dataio/table/metas.h"

namespace shardwave {

/// Files that were joined with cat keep their marks, at the start of a row.
inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

/// Counts the rows that fill each field. One thread at a time.
class FieldTally {
 public:
  FieldTally() = default;
  /// It also holds notes on so many rows. `what` outlives it.
  FieldTally(const WhatToNote& what, std::size_t rows) : what_(&what), rows_(rows) {}

  void start_row() {
    ++row_;
    expected_ = 0;
  }
  /// The position of the row that was started last.
  std::size_t row() const { return row_ - 1; }
  /// Returns where to note the value, if anywhere. Throws DataError beyond kMaxFields names.
  FieldNotes* add(std::string_view name, bool filled) {
    // Most rows have the fields of the row before, in the same order.
    const std::size_t at =
        expected_ < fields_.size() && is_same(fields_[expected_].name, name) ? expected_ : find(name);
    expected_ = at + 1;
    State& state = states_[at];
    if (filled && state.last_filled_in != row_) {
      state.last_filled_in = row_;
      ++fields_[at].filled;
    }
    return state.notes ? &notes_[*state.notes] : nullptr;
  }
  void merge(const FieldTally& later) { merge(later.fields_); }
  void merge(const std::vector<FieldSummary>& later);
  const std::vector<FieldSummary>& fields() const { return fields_; }
  const std::vector<FieldNotes>& notes() const { return notes_; }

 private:
  struct State {
    std::uint64_t last_filled_in = 0;
    std::optional<std::size_t> notes;
  };

  /// Spares most names a call of memcmp, which would be a tenth of the work on a row.
  static bool is_same(std::string_view a, std::string_view b) {
    const std::size_t size = a.size();
    if (size != b.size()) return false;
    const auto agree = [&](std::size_t at, std::size_t bytes) {
      return std::memcmp(&a[at], &b[at], bytes) == 0;
    };
    if (size >= 8 && size <= 16) return agree(0, 8) && agree(size - 8, 8);
    if (size >= 4 && size < 8) return agree(0, 4) && agree(size - 4, 4);
    if (size >= 2 && size < 4) return agree(0, 2) && agree(size - 2, 2);
    return a == b;
  }

  std::size_t find(std::string_view name);

  std::vector<FieldSummary> fields_;
  std::vector<State> states_;
  const WhatToNote* what_ = nullptr;
  std::size_t rows_ = 0;
  std::vector<FieldNotes> notes_;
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
  /// Appends what next_row() would give, call after call.
  virtual void take_rows(RowCursor& cursor, std::vector<RowText>& rows) const {
    while (const std::optional<RowText> row = next_row(cursor)) rows.push_back(*row);
  }
  /// Adds the rows to `tally`. Throws unless they are well formed, with a cause that is exact for a single
  /// row.
  virtual void check(std::span<const RowText> rows, FieldTally& tally) const = 0;

  /// `text` is a row and whatever lies between it and the next.
  virtual Json decode(std::string_view text) const = 0;
  /// As Metas::pick.
  virtual Json pick(std::string_view text, std::span<const std::string> names) const = 0;
};

}  // namespace shardwave
