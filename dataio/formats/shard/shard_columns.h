#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "shardwave/dataio/formats/shard/shard_format.h"
#include "shardwave/dataio/options/open_options.h"
#include "shardwave/dataio/table/column.h"
#include "shardwave/dataio/table/metas.h"

namespace shardwave {

struct PackedColumn {
  /// Where the paths of the shards start.
  std::filesystem::path folder;
  std::vector<ShardInfo> shards;
  CellEncoding encoding = CellEncoding::kUtf8;
  /// For kRaw and kNpy. With kRaw the type is known, and one length at most is not.
  ArraySummary arrays;
};

std::unique_ptr<Column> open_shard_column(const PackedColumn& packed, const OpenOptions& options);

std::shared_ptr<const Metas> open_shard_metas(const PackedColumn& packed, std::vector<FieldSummary> fields,
                                              const OpenOptions& options);

}  // namespace shardwave
