#pragma once

#include "shardwave/dataio/columnar/set_index.h"
#include "shardwave/dataio/table/table.h"

namespace shardwave {

/// The metas and columns of some Parquet or Arrow files.
Table open_columnar_table(const columnar::ColumnarFiles& files, const OpenOptions& options);

}  // namespace shardwave
