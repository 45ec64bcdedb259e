#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "shardwave/dataio/index/index.h"
#include "shardwave/loaders/order/buckets.h"
#include "shardwave/loaders/rows/used_column.h"

namespace shardwave {

/// What a row list names of one dataset.
struct ListedRows {
  /// Ascending, and valid while `index` lives.
  std::span<const std::uint64_t> rows;
  /// Of those rows and the dataset's metas.
  std::uint64_t identity = 0;
  IndexPtr index;
};

/// For each of `datasets`; no rows if `file` is empty. A list may be a good part of the data, so it is parsed
/// once, into an index that all ranks share. Throws what read_row_list() throws.
std::vector<ListedRows> listed_rows(const std::filesystem::path& file, std::span<const Dataset> datasets,
                                    const Observer& observer);

/// Ascending rows: a section of an index, or all below a count.
class RowSet {
 public:
  explicit RowSet(std::uint64_t count) : count_(count) {}
  RowSet(IndexPtr index, std::string_view section);

  std::uint64_t size() const { return count_; }
  std::uint64_t operator[](std::uint64_t position) const { return rows_ ? (*rows_)[position] : position; }

 private:
  IndexPtr index_;
  std::optional<Records<std::uint64_t>> rows_;
  std::uint64_t count_;
};

/// The rows of a source that pass the filters, with their durations if the options need those. It takes a
/// scan once, and is then a mapped index that all ranks share. Thread-safe.
class KeptRows {
 public:
  /// Throws DataError if no row is left. With `needs_longest` it measures the columns that are cropped.
  KeptRows(const LoaderSource& source, std::span<const UsedColumn> columns, const ListedRows& excluded,
           const LoaderOptions& options, bool needs_longest);

  const RowSet& rows() const { return rows_; }
  /// Of all that the order depends on. 0 if that is only the dataset's number of rows.
  std::uint64_t hash() const;
  bool has_conditions() const { return has_conditions_; }

  /// Those that the filters do not rule out, but in which indexing has found a fault so far. They are among
  /// rows() unless the order needs durations, which they lack.
  const RowSet& unreadable() const { return unreadable_; }
  bool leaves_out_unreadable() const { return has_durations_; }
  /// Of a whole column whose rows differ in length, and with `needs_longest` of all arrays that are cropped.
  std::int64_t most_frames_in(const std::string& column) const;
  /// Of the audio that is cropped, with `needs_longest`.
  Ticks longest_audio() const;

  /// Known if any option measures the rows.
  Ticks total_duration() const;
  // These need an order by durations.
  /// With all rows laid end to end, the one at that time, and the share of it that lies before.
  std::pair<std::uint64_t, double> row_at(Ticks time) const;
  DurationHistogram histogram() const;
  /// The last bucket also takes all longer rows.
  std::vector<RowSet> in_buckets(std::span<const Bucket> buckets) const;

 private:
  Ticks duration_at(std::uint64_t position) const;
  Records<Ticks> ends() const { return index_->records<Ticks>("ends"); }

  std::string source_;
  std::string kind_;
  Observer observer_;
  bool has_conditions_ = false;
  bool has_durations_;
  /// Null if no scan was needed.
  IndexPtr index_;
  RowSet rows_;
  RowSet unreadable_{0};
};

}  // namespace shardwave
