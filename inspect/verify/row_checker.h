#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/columns/span_fields.h"
#include "shardwave/dataio/dataset.h"
#include "shardwave/inspect/verify/verify.h"

namespace shardwave {

/// By which a row is known again in another place. 0 stands for none.
struct RowMarks {
  /// Of its decoded audio and its arrays.
  std::uint64_t content = 0;
  /// Of the recording that it comes from.
  std::uint64_t recording = 0;
};

struct RowVerdict {
  std::vector<Finding> findings;
  std::uint64_t checksummed_bytes = 0;
  /// Only from a deep check.
  RowMarks marks;
};

/// Finds what is wrong with single rows of one split. Thread-safe.
class RowChecker {
 public:
  /// `options` outlive it. Columns that cannot be opened are added to `findings`, and left out.
  RowChecker(Dataset dataset, const VerifyOptions& options, std::vector<Finding>& findings);

  const Dataset& dataset() const { return dataset_; }
  std::uint64_t stored_bytes() const;
  std::vector<std::string> token_columns() const;

  RowVerdict check(std::uint64_t row) const;
  /// Has the kernel start on the shards' bytes of those rows, which may pass the end.
  void read_ahead(std::uint64_t first, std::uint64_t count) const;
  /// The file that holds the row's audio or first array, or else its metas.
  Place place_of(std::uint64_t row) const;

 private:
  struct Checked {
    std::string name;
    const Column* column = nullptr;
    const AudioColumn* audio = nullptr;
    const ArrayColumn* arrays = nullptr;
    bool has_checksums = false;
  };
  class Check;

  Place place_of(const Checked& column, std::uint64_t row) const;

  Dataset dataset_;
  const VerifyOptions* options_;
  /// By name, so that the hash of a row does not depend on their order.
  std::vector<Checked> columns_;
  bool has_checksums_ = false;
  /// Set if the metas' times are those of the column "audio".
  std::optional<SpanFields> spans_;
};

}  // namespace shardwave
