#pragma once

#include <memory>
#include <string>

#include "shardwave/dataio/metas/metas.h"
#include "shardwave/dataio/open_options.h"

namespace shardwave {

/// Indexes a jsonl, JSON, CSV or TSV file, gzipped or not. Throws DataError, with the line, if it is
/// malformed.
std::shared_ptr<const Metas> open_metas(const std::string& path, const OpenOptions& options);

}  // namespace shardwave
