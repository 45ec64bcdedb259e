#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "shardwave/dataio/columnar/column_roles.h"
#include "shardwave/dataio/columnar/set_index.h"
#include "shardwave/dataio/table/metas.h"

namespace shardwave::columnar {

/// A leaf of all files that stays in them.
struct StoredColumn {
  ColumnRole role;
  Records<SlabRecord> slabs;
  std::uint64_t bytes = 0;
  bool can_be_entered = true;
};

/// The rows of some Parquet or Arrow files, with their fields as the metas. Thread-safe.
class ColumnarSet : public Metas {
 public:
  /// Throws DataError for a file that is damaged, or unlike the others.
  ColumnarSet(ColumnarFiles files, const OpenOptions& options);

  const ColumnarFiles& files() const { return files_; }
  bool is_parquet() const;
  const std::vector<StoredColumn>& columns() const { return columns_; }
  /// Changes with identity(), and with the stamp of any file.
  std::uint64_t version() const;

  /// A whole file is one cell, of which a cache keeps the pieces that are read.
  Cell cell(std::uint64_t file) const;
  std::string_view plan(const SlabRecord& slab) const { return slab.plan.in(plans_); }

  std::uint64_t rows() const override { return starts_.size() - 1; }
  std::vector<FieldSummary> fields() const override;
  Json row(std::uint64_t row) const override;
  Place place(std::uint64_t row) const override;
  std::uint64_t identity() const override { return identity_; }
  Json pick(std::uint64_t row, std::span<const std::string> names) const override;

 private:
  std::uint64_t file_of(std::uint64_t row) const;
  /// Calls `visit` with the name and the stored value of each field.
  template <class Visit>
  void for_each_field(std::uint64_t row, const Visit& visit) const;

  ColumnarFiles files_;
  IndexPtr index_;
  Records<FileRecord> records_;
  Records<std::uint64_t> starts_;
  Records<char> values_;
  Records<char> plans_;
  std::uint64_t identity_;
  std::uint64_t address_;
  std::vector<std::string> paths_;
  std::vector<std::vector<std::string>> layouts_;
  std::vector<StoredColumn> columns_;
};

/// Just one file.
ColumnarFiles single_file(const std::string& path);

}  // namespace shardwave::columnar
