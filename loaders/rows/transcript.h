#pragma once

#include <span>
#include <string>

#include "shardwave/loaders/rows/used_column.h"

namespace shardwave {

/// The first text column or text field in use that holds a row's words, and so no longer fits a crop of it.
/// Empty if there is none besides captions, labels and those that `whole_columns` names.
std::string transcript_among(const Dataset& dataset, std::span<const UsedColumn> columns,
                             const LoaderOptions& options);

/// With all its texts among `whole_columns`: for those who measure or repeat batches, and train on none.
LoaderOptions with_whole_texts(const Dataset& dataset, LoaderOptions options);

}  // namespace shardwave
