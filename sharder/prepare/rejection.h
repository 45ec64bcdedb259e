#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/sharder/prepare/source_split.h"

namespace shardwave {

/// A line of the list of rejected rows.
Json rejection(const SourceSplit& split, std::uint64_t row, const char* reason, const std::string& detail);

/// The line for a row that cannot be read, if such rows are skipped. Otherwise it throws the fault.
Json reject_bad_row(const SourceSplit& split, std::uint64_t row, const DataError& fault);

}  // namespace shardwave
