#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json_fwd.h"

namespace shardwave {

class Storage;

struct FieldSummary {
  std::string name;
  /// Rows in which it is present and not null.
  std::uint64_t filled = 0;
};

/// A JSON object for each row of a Dataset. Thread-safe.
class Metas {
 public:
  virtual ~Metas() = default;

  virtual std::uint64_t rows() const = 0;
  /// In the order in which they first appear.
  virtual std::vector<FieldSummary> fields() const = 0;
  /// `row` is below rows().
  virtual Json row(std::uint64_t row) const = 0;
  /// Where the user finds that row.
  virtual Place place(std::uint64_t row) const = 0;
  /// Changes with the content, but not with the place where it is mounted.
  virtual std::uint64_t identity() const = 0;

  /// An array of the row's values in the fields `names`, with null for one that it lacks. Rows taken in order
  /// may come much faster than from row().
  virtual Json pick(std::uint64_t row, std::span<const std::string> names) const;
  /// Like pick(), for a column's sake: what has to be read comes from `storage`.
  virtual Json pick_from(const Storage& storage, std::uint64_t row, std::span<const std::string> names) const;
  /// Of the rows' text, if they are kept as text.
  virtual std::uint64_t stored_bytes() const { return 0; }
  /// Whether "1,234" is known to be a little more than one.
  virtual bool has_decimal_commas() const { return false; }

  /// Where these are only some rows of their file, such as those that are not rejected or one split: what
  /// tells that choice from others, for the key of an index. Else empty.
  virtual std::string skipped_rows_key() const { return ""; }
  bool has_skipped_rows() const { return !skipped_rows_key().empty(); }
  /// The number that `row` has if the skipped rows are counted too. It may be the row after the last.
  virtual std::uint64_t row_with_skipped(std::uint64_t row) const { return row; }
};

}  // namespace shardwave
