#pragma once

#include <memory>
#include <string>

#include "shardwave/dataio/metas/open_metas.h"

namespace shardwave {

/// The fields of one Parquet or Arrow file, which lack its embedded files and long lists of numbers. Their
/// text is jsonl. Null if the name is not that of such a file.
std::shared_ptr<const MetasFile> open_columnar_metas(const std::string& path, const OpenOptions& options);

}  // namespace shardwave
