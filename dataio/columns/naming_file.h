#pragma once

#include <cstdint>
#include <string>

#include "shardwave/dataio/columns/file_table.h"
#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/table/column.h"

namespace shardwave {

/// Runs `work`. A DataError without a file, as from a mix, is thrown again with the row's, or else `source`.
template <class Work>
void naming_file(const Column& column, std::uint64_t row, const std::string& source, const Work& work) {
  try {
    work();
  } catch (const DataError& fault) {
    if (!fault.place().file.empty()) throw;
    throw DataError({.file = column.files() != nullptr ? column.files()->name(row) : source}, fault.finding(),
                    fault.remedy());
  }
}

}  // namespace shardwave
