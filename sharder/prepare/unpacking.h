#pragma once

#include <filesystem>
#include <string>

#include "shardwave/dataio/io/file_system.h"
#include "shardwave/sharder/prepare/compressed_source.h"

namespace shardwave {

/// Reads each archive once, into `folder`, unless an earlier run has finished it. Returns the source that
/// stands for `source` now, and changes `options` to go with it. One process at a time.
std::string unpack_source(const std::string& source, const CompressedSource& compressed,
                          const std::filesystem::path& folder, OpenOptions& options, FileSystem& fs);

}  // namespace shardwave
