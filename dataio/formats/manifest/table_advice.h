#pragma once

#include <string>

#include "shardwave/dataio/options/open_options.h"
#include "shardwave/dataio/table/metas.h"

// What the first row of a table tells of options that it needs.
namespace shardwave {

/// Each is empty, or reads like "its clips seem to lie inside its rows; pass --rows 'clips[]'".
std::string advice_on_inner_rows(const Metas& metas);
std::string advice_on_path_fields(const Metas& metas);

/// Throws UsageError if nested rows have a start, and the object around them has one too.
void refuse_two_starts(const Metas& metas, const std::string& manifest, const OpenOptions& options);

/// Throws DataError for a file that is one object with nothing to read, such as a config.
void refuse_lone_document(const Metas& metas);

}  // namespace shardwave
