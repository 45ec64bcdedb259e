#pragma once

#include <memory>
#include <string>

#include "shardwave/dataio/column.h"
#include "shardwave/dataio/hdf5/trace_index.h"

namespace shardwave {

/// The traces as (channels, frames), all with the same components in the same order.
std::unique_ptr<ArrayColumn> open_trace_column(const Traces& traces, const OpenOptions& options);

/// Metas whose only field names each member of a group in turn.
std::shared_ptr<const Metas> member_metas(const std::string& path, const std::string& group,
                                          const OpenOptions& options);

}  // namespace shardwave
