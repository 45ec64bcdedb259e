#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "shardwave/dataio/dataset.h"
#include "shardwave/dataio/index/index.h"

namespace shardwave {

/// What a row list names of one dataset.
struct ListedRows {
  /// Ascending, and valid while `index` lives.
  std::span<const std::uint64_t> rows;
  /// Of those rows and the dataset's metas.
  std::uint64_t identity = 0;
  IndexPtr index;
};

/// For each of `datasets`; no rows if `file` is empty. A list may be a good part of the data, so it is parsed
/// once, into an index that all ranks share. Throws what read_row_list() throws.
std::vector<ListedRows> listed_rows(const std::filesystem::path& file, std::span<const Dataset> datasets,
                                    const Observer& observer);

}  // namespace shardwave
