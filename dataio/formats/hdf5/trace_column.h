#pragma once

#include <memory>
#include <string>
#include <vector>

#include "shardwave/dataio/formats/hdf5/trace_index.h"
#include "shardwave/dataio/table/column.h"

namespace shardwave {

/// The traces of one file after another, as (channels, frames), all with the same components in the same
/// order.
std::unique_ptr<ArrayColumn> open_trace_column(const std::vector<Traces>& files, const OpenOptions& options);

/// Metas whose only field names each member of a group in turn.
std::shared_ptr<const Metas> member_metas(const std::string& path, const std::string& group,
                                          const OpenOptions& options);

}  // namespace shardwave
