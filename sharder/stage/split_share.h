#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/core/json_fwd.h"
#include "shardwave/dataio/dataset.h"
#include "shardwave/sharder/source/source_state.h"
#include "shardwave/sharder/stage/stage.h"

namespace shardwave {

/// The rows and columns of one split that a node gets, in the source's order.
class SplitShare {
 public:
  /// Throws UsageError if a node would get no row.
  SplitShare(Dataset dataset, const StageOptions& options, Share node);

  const Dataset& dataset() const { return dataset_; }
  const std::vector<std::string>& columns() const { return columns_; }
  std::uint64_t rows() const { return rows_; }
  /// The source's number of the share's row.
  std::uint64_t row(std::uint64_t position) const {
    return dealt_.empty() ? first_ + position : dealt_[position];
  }
  StagedSplit summary() const;

  /// Adds to the split's section of dataset.json which share it is.
  void describe(Json& section) const;
  /// Changes with the data, and with the time at which any of its files was last written.
  std::uint64_t fingerprint() const;
  const std::vector<std::string>& source_files() const { return state_.files; }

 private:
  std::uint64_t identity() const;

  Dataset dataset_;
  std::vector<std::string> columns_;
  SourceState state_;
  Share node_;
  std::optional<std::uint64_t> shuffle_seed_;
  std::uint64_t first_ = 0;
  std::uint64_t rows_ = 0;
  std::uint64_t fewest_rows_ = 0;
  std::vector<std::uint64_t> dealt_;
};

}  // namespace shardwave
