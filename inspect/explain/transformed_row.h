#pragma once

#include <map>

#include "shardwave/dataio/core/json.h"
#include "shardwave/inspect/rows/row_view.h"
#include "shardwave/loaders/options/loader_options.h"

namespace shardwave {

/// One row as a loader delivers it, without padding.
struct TransformedRow {
  std::map<std::string, ColumnValue> values;
  /// As describe_row() has it, with the crop's "start_s" and its "partners".
  Json description;
};

/// `options` has the augmentations, the transforms and the seed that they draw from.
TransformedRow transformed_row(const Dataset& dataset, std::uint64_t row, const ViewOptions& view,
                               LoaderOptions options);

}  // namespace shardwave
