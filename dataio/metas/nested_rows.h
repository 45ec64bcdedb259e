#pragma once

#include <string>

#include "shardwave/dataio/core/progress.h"
#include "shardwave/dataio/index/index_writer.h"
#include "shardwave/dataio/io/byte_source.h"

namespace shardwave {

/// Indexes the rows to which `path` leads, as OpenOptions::rows does, in each JSON document of `source`.
/// Returns the summary of an index for nested_metas(). Throws DataError, also if there are no such rows.
Json write_nested_rows(const ByteSourcePtr& source, const std::string& path, IndexWriter& writer,
                       const Observer& observer);

}  // namespace shardwave
