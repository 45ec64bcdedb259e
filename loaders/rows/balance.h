#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "shardwave/dataio/core/random.h"
#include "shardwave/loaders/rows/field_classes.h"
#include "shardwave/loaders/rows/labels.h"

namespace shardwave {

/// The classes that the option `balance` draws equally often, with their rows in all sources.
struct Balance {
  LabelCounts counts;
  std::uint64_t rows = 0;
  /// With that of the rows without a label.
  std::uint64_t classes = 0;

  /// Gives each spelling of a class the rows of all.
  void join_spellings(const FieldClasses& known);
  /// Changes with the weight of any row.
  std::uint64_t hash() const;
};

/// One source's rows laid end to end in each bucket, each as long as its classes are rare. The order draws
/// positions, each of which stands for an equal stretch. It takes a scan once. Thread-safe.
class BalancedRows {
 public:
  BalancedRows(const Dataset& dataset, std::span<const RowSet> buckets, std::uint64_t kept_hash,
               const Balance& balance, const LoaderOptions& options);

  /// All sources together have about as many as they have rows.
  std::uint64_t positions(std::size_t bucket) const { return positions_[bucket]; }
  /// The place among the bucket's rows of one that lies in that stretch.
  std::uint64_t place_at(std::size_t bucket, std::uint64_t position, RandomKey key) const;

 private:
  IndexPtr index_;
  std::vector<Records<std::uint64_t>> ends_;
  std::vector<std::uint64_t> positions_;
};

}  // namespace shardwave
