#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "shardwave/dataio/table/table.h"

// For columns that come from files of their own, which have to agree on the rows.
namespace shardwave {

struct CountedColumn {
  std::shared_ptr<const ArrayColumn> column;
  std::uint64_t rows = 0;
};

/// For a Table, whose columns are otherwise opened on demand.
LazyColumn lazily(std::string name, std::shared_ptr<const ArrayColumn> column);

struct FileRows {
  std::string file;
  std::uint64_t rows = 0;
};

/// Throws DataError, with both counts, unless they are the same.
void check_same_rows(const FileRows& one, const FileRows& other);

/// array_bytes(), with `file` in its error.
std::size_t bytes_in_file(DType dtype, const Shape& shape, const std::string& file);

}  // namespace shardwave
