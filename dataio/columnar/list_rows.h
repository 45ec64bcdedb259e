#pragma once

#include <cstdint>

#include "shardwave/dataio/columnar/slab_scans.h"
#include "shardwave/dataio/columnar/stored_columns.h"

namespace shardwave::columnar {

/// The rows of a column of lists of numbers. Its calls throw the row's DataError. Thread-safe.
class ListRows {
 public:
  ListRows(SetPtr set, const StoredColumn& column, const OpenOptions& options);

  const SlabScans& scans() const { return scans_; }
  DType dtype() const { return dtype_; }

  Shape shape(std::uint64_t row) const;
  /// Reads only the stretch where its numbers follow each other.
  Array read(std::uint64_t row, const StretchOrAll& stretch, const Storage& storage) const;
  void will_read(std::uint64_t row, const StretchOrAll& stretch, const Storage& storage) const;

 private:
  SlabScans scans_;
  DType dtype_;
};

}  // namespace shardwave::columnar
