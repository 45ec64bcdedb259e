#pragma once

#include <memory>
#include <string>

#include "shardwave/dataio/options/open_options.h"
#include "shardwave/dataio/table/table.h"

namespace shardwave {

/// The table of an HDF5 file whose array or group `key` holds an audio file for each row. The arrays beside
/// it that have as many rows are fields if they have one axis, and columns otherwise. `metas` may be null.
Table encoded_clips_table(const std::string& path, const std::string& key, std::shared_ptr<const Metas> metas,
                          const OpenOptions& options);

}  // namespace shardwave
