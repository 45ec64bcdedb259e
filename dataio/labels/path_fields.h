#pragma once

#include <string>

#include "shardwave/dataio/options/open_options.h"
#include "shardwave/dataio/table/table.h"

namespace shardwave {

/// Gives the rows the fields of OpenOptions::path_fields. Throws UsageError if they have no paths, or if none
/// matches.
void add_path_fields(Table& table, const std::string& source, const OpenOptions& options);

}  // namespace shardwave
