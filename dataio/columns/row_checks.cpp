#include "shardwave/dataio/columns/row_checks.h"

#include <fmt/core.h>

#include <utility>

namespace shardwave {

LazyColumn lazily(std::string name, std::shared_ptr<const ArrayColumn> column) {
  return {std::move(name), [column = std::move(column)] { return column; }};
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
