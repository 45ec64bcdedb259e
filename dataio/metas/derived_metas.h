#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "shardwave/dataio/options/open_options.h"
#include "shardwave/dataio/table/metas.h"

// Metas that are no file of their own. `file` is where the user finds the rows.
namespace shardwave {

/// Rows without fields.
std::shared_ptr<const Metas> blank_metas(std::string file, std::uint64_t rows);

/// Thread-safe.
using TextOfRow = std::function<std::string(std::uint64_t row)>;

std::shared_ptr<const Metas> one_field_metas(TextOfRow file_of, std::uint64_t rows, std::uint64_t identity,
                                             std::string field, TextOfRow value_of);

/// The rows of `parts`, of which there is one at least, end to end.
std::shared_ptr<const Metas> joined_metas(std::vector<std::shared_ptr<const Metas>> parts);

/// Finds rows among parts that lie end to end.
class RowRanges {
 public:
  void add_part(std::uint64_t rows) { starts_.push_back(starts_.back() + rows); }
  std::uint64_t rows() const { return starts_.back(); }
  /// The part that has `row`, and the row within it.
  std::pair<std::size_t, std::uint64_t> locate(std::uint64_t row) const;

 private:
  std::vector<std::uint64_t> starts_{0};
};

/// The split that a value of such a field names.
std::string split_in(const Json& value);

/// The splits that a field names, as they first appear. Rows in which it is empty are the split "unassigned"
/// or, if that is all of them or `field` is empty, "train". If it `is_a_guess` that the field names splits,
/// NaN is no fault, and very many values give none.
std::vector<std::string> splits_in_field(const Metas& metas, const std::string& file,
                                         const std::string& field, const OpenOptions& options,
                                         bool is_a_guess = false);

struct RowSelection {
  /// Empty: all rows are "train".
  std::string split_field;
  /// "all" is every row, unless a split has that name.
  std::string split;
  /// Only the first so many.
  std::optional<std::uint64_t> limit;
};

std::shared_ptr<const Metas> select_rows(const std::shared_ptr<const Metas>& metas, const std::string& file,
                                         const RowSelection& selection, const OpenOptions& options);

/// NeMo's tools reject a row by giving it a "_skipme" of true, 1 or a reason. This gives `metas` themselves
/// if no row is rejected. Throws DataError, naming `file`, if all are.
std::shared_ptr<const Metas> without_skipped_rows(const std::shared_ptr<const Metas>& metas,
                                                  const std::string& file, const OpenOptions& options);

/// The rows whose `field` names that split. The others count as skipped.
std::shared_ptr<const Metas> without_other_splits(const std::shared_ptr<const Metas>& metas,
                                                  const std::string& file, const std::string& field,
                                                  const OpenOptions& options);

}  // namespace shardwave
