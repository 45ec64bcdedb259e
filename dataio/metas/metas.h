#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json_fwd.h"

namespace shardwave {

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
};

}  // namespace shardwave
