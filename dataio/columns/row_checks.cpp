#include "shardwave/dataio/columns/row_checks.h"

#include <fmt/core.h>

#include <utility>

namespace shardwave {
namespace {

class SharedColumn : public ArrayColumn {
 public:
  explicit SharedColumn(std::shared_ptr<const ArrayColumn> column) : column_(std::move(column)) {}

  std::uint64_t identity() const override { return column_->identity(); }
  std::uint64_t stored_bytes() const override { return column_->stored_bytes(); }
  RowTally unreadable() const override { return column_->unreadable(); }
  void check_row(std::uint64_t row) const override { column_->check_row(row); }
  Array read(std::uint64_t row, const Storage& storage) const override { return column_->read(row, storage); }
  const ArraySummary& summary() const override { return column_->summary(); }

 private:
  std::shared_ptr<const ArrayColumn> column_;
};

}  // namespace

LazyColumn lazily(std::string name, std::shared_ptr<const ArrayColumn> column) {
  return {std::move(name), [column = std::move(column)] { return std::make_unique<SharedColumn>(column); }};
}

void check_same_rows(const FileRows& one, const FileRows& other) {
  if (one.rows == other.rows) return;
  throw DataError(
      {.file = one.file}, fmt::format("has {} rows, but {} has {}", one.rows, other.file, other.rows),
      "check that they belong together, that both are whole, and any type and shape stated for them");
}

std::size_t bytes_in_file(DType dtype, const Shape& shape, const std::string& file) {
  try {
    return array_bytes(dtype, shape);
  } catch (const DataError& error) {
    throw DataError({.file = file}, error.finding(), error.remedy());
  }
}

}  // namespace shardwave
