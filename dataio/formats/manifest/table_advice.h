#pragma once

#include <string>

#include "shardwave/dataio/options/open_options.h"
#include "shardwave/dataio/table/metas.h"

// What the first row of a table tells of options that it needs.
namespace shardwave {

struct InnerRows {
  /// Empty, or like "its clips seem to lie inside its rows; pass --rows 'clips[]'".
  std::string advice;
  /// The outer rows do not look like clips themselves.
  bool are_certain = false;
};
InnerRows inner_rows_of(const Metas& metas);

/// Empty unless a field that has no usual name holds paths of audio.
std::string advice_on_path_fields(const Metas& metas);

/// Throws UsageError if nested rows have a start, and the object around them has one too.
void refuse_two_starts(const Metas& metas, const std::string& manifest, const OpenOptions& options);

/// Throws DataError for a file that is one object with nothing to read, such as a config.
void refuse_lone_document(const Metas& metas);

}  // namespace shardwave
